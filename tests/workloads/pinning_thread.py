"""Another thread pins memory during a global-mode capture. Fixed: the capture is thread-local."""

import sys
import threading

import torch


def load():
    torch.empty(1 << 20, pin_memory=True)  # @pin


x = torch.ones(64, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph, capture_error_mode="thread_local" if "--fixed" in sys.argv else "global"):
    y = x.sin()
    loader = threading.Thread(target=load)
    loader.start()
    loader.join()
for _ in range(50):
    graph.replay()
