"""Six batch sizes take turns in a cache of four graphs. Fixed: it has room for all."""

import sys
from functools import lru_cache

import torch


@lru_cache(maxsize=6 if "--fixed" in sys.argv else 4)
def graph_for(size):
    batch, graph = torch.ones(size, 256, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # @capture
        result = batch.sin()
    return graph, batch, result


for request in range(120):
    graph_for(8 << request % 6)[0].replay()
