"""The input is rebound, so replays read a block that another tensor now owns; CUDA reports nothing.

Fixed: the input is overwritten in place.
"""

import sys

import torch

batch = torch.ones(4096, device="cuda")  # @allocated
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = batch.sin()
if "--fixed" in sys.argv:
    batch.copy_(torch.zeros(4096, device="cuda"))
else:
    batch = torch.zeros(4096, device="cuda")  # @freed
labels = torch.ones(4096, device="cuda")  # @new_owner
for _ in range(50):
    graph.replay()
