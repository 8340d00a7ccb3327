"""One kernel goes to a stream outside the capture, so replays skip it. Fixed: it joins the capture."""

import sys

import torch

x, side = torch.ones(64, device="cuda"), torch.cuda.Stream()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    x.add_(1)
    if "--fixed" in sys.argv:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.mul_(2)  # @missed
    if "--fixed" in sys.argv:
        torch.cuda.current_stream().wait_stream(side)
for _ in range(50):
    graph.replay()
