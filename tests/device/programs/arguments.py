"""Captures a few operations and prints their kernels, then replays over freed memory and prints the outcome."""

import json
from collections.abc import Callable

import torch
from graph_reader import kernels_of


def capture(work: Callable[[], object]) -> torch.cuda.CUDAGraph:
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    with torch.cuda.graph(graph):
        work()
    return graph


def replay_after_freeing(graph: torch.cuda.CUDAGraph, tensors: list[torch.Tensor]) -> str:
    tensors.clear()
    torch.cuda.empty_cache()
    try:
        graph.replay()
        torch.cuda.synchronize()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return "ok"


small, large = torch.ones(8, 8, device="cuda"), torch.ones(1024, 1024, device="cuda")
torch.mm(small, small)  # cuBLAS cannot make its handle during a capture.
operations: dict[str, Callable[[], object]] = {
    "add": lambda: small + small,
    "foreach": lambda: torch._foreach_mul_([small], 2),
    "small_product": lambda: small @ small,
    "large_product": lambda: large @ large,
}
report: dict[str, object] = {name: kernels_of(capture(work))[-1] for name, work in operations.items()}

unrelated = [torch.empty(4 << 20, device="cuda") for _ in range(20)]
torch._foreach_mul_(unrelated, 2)
report["rubbish"] = replay_after_freeing(capture(operations["foreach"]), unrelated)
operands = [torch.empty(16 << 20, device="cuda")]
report["operand"] = replay_after_freeing(capture(lambda: operands[0].add_(1)), operands)
print(json.dumps(report))
