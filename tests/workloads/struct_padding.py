"""Healthy: the unused slots of a foreach kernel's struct still hold addresses from an earlier call."""

import torch

averages = [torch.ones(4 << 20, device="cuda") for _ in range(20)]
scales = [torch.ones(1024, device="cuda") for _ in range(2)]
graph = torch.cuda.CUDAGraph()
torch._foreach_mul_(averages, 0.5)
with torch.cuda.graph(graph):
    torch._foreach_mul_(scales, 0.5)
del averages
torch.cuda.empty_cache()
for _ in range(50):
    graph.replay()
torch.cuda.synchronize()
