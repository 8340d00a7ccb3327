"""A captured workspace is dropped and handed back to the driver. Fixed: it is kept."""

import sys

import torch

workspace = torch.empty(16 << 20, device="cuda")  # @allocated
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    workspace.add_(1)
for _ in range(50):
    graph.replay()
if "--fixed" not in sys.argv:
    del workspace  # @freed
torch.cuda.empty_cache()
graph.replay()  # @replayed
torch.cuda.synchronize()
