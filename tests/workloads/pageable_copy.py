"""A captured upload reads a heap buffer that nothing keeps alive. Fixed: a pinned one that stays."""

import ctypes
import sys

import torch

copy = ctypes.CDLL("libcuda.so.1").cuMemcpyAsync
copy.argtypes = [ctypes.c_size_t] * 4
table = torch.empty(256, device="cuda")
source = torch.ones(256, pin_memory="--fixed" in sys.argv)
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    copy(table.data_ptr(), source.data_ptr(), source.nbytes, torch.cuda.current_stream().cuda_stream)  # @copy
if "--fixed" not in sys.argv:
    del source
for _ in range(50):
    graph.replay()
