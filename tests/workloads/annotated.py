"""A job with ranges from three sources: torch.cuda.nvtx, PyPI's nvtx, and NVIDIA's own NCCL."""

import ctypes
from pathlib import Path

import nvtx
import torch


def call_real_nccl():
    """The stand-in's NCCL has no ranges. An empty group needs no GPU."""
    nccl = ctypes.CDLL(next(Path(torch.__file__).parent.parent.glob("nvidia/nccl/lib/libnccl.so*")))
    nccl.ncclGroupStart()
    nccl.ncclGroupEnd()


@nvtx.annotate("run", domain="app")
def run():
    weight = torch.ones(1024, device="cuda", requires_grad=True)
    counter, graph, gradients = torch.zeros(8, device="cuda"), torch.cuda.CUDAGraph(), []
    with torch.cuda.nvtx.range("capture"), torch.cuda.graph(graph):
        counter += 1
    for step in range(12):
        with torch.cuda.nvtx.range(f"iteration {step}"):
            graph.replay()
            loss = (weight * weight).sum()
            with torch.cuda.nvtx.range("backward"):
                gradients += torch.autograd.grad(loss, weight)
    return gradients


kept = run()
call_real_nccl()
nvtx.mark("done", domain="app")
