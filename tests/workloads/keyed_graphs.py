"""A cache has a graph for each value of a number. Fixed: the number lies on the device."""

import sys

import torch

FIXED = "--fixed" in sys.argv
graphs, scale = {}, torch.ones((), device="cuda")


def guided(latents, guidance):
    key = None if FIXED else guidance
    if key not in graphs:
        static, graph = latents.clone(), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=next(iter(graphs.values()))[0].pool() if graphs else None):  # @capture
            static.mul_(scale if FIXED else guidance)
        graphs[key] = graph, static
    graph, static = graphs[key]
    scale.fill_(guidance)
    static.copy_(latents)
    graph.replay()
    return static.clone()


for request in range(40):
    latents = torch.ones(64, 64, device="cuda")
    for _ in range(5):
        latents = guided(latents, 1 + request / 7)
