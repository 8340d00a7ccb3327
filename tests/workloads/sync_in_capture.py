"""The host waits for the stream during a capture, and the error is swallowed. Fixed: it does not wait."""

import contextlib
import sys

import torch

x = torch.ones(64, device="cuda")
graph = torch.cuda.CUDAGraph()
with contextlib.suppress(RuntimeError):
    with torch.cuda.graph(graph):
        y = x.sin()
        if "--fixed" not in sys.argv:
            torch.cuda.current_stream().synchronize()  # @sync
    for _ in range(50):
        graph.replay()
