"""Gives a graph's input back to the device between replays, with torch_memory_saver, whose preload hooks cudaMalloc."""

import torch
from torch_memory_saver import torch_memory_saver as saver

with saver.region():
    weights = torch.ones(1 << 24, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    weights.add(1)
for _ in range(40):
    graph.replay()
    torch.cuda.synchronize()
    saver.pause()
    while_paused, _ = torch.cuda.mem_get_info()
    saver.resume()
print(f"{(while_paused - torch.cuda.mem_get_info()[0]) >> 20} MiB were given back")
