"""Eleven resolutions, each captured into a pool of its own. Fixed: they share one."""

import sys

import torch

pool = torch.cuda.graph_pool_handle() if "--fixed" in sys.argv else None
total, graphs = torch.zeros((), device="cuda"), []
for side in range(4096, 2688, -128):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):  # @capture
        total.copy_(torch.ones(side, side, device="cuda").sin().sum())
    graphs.append(graph)
for step in range(330):
    graphs[step % len(graphs)].replay()
