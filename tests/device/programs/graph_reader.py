"""Reads the kernel nodes of a captured graph through the driver's public interface."""

import ctypes
from ctypes import POINTER, byref, c_char_p, c_size_t, c_uint, c_void_p
from typing import Any

import torch

driver = ctypes.CDLL("libcuda.so.1")
BUFFER_SIZE = 2  # CU_LAUNCH_PARAM_BUFFER_SIZE


class KernelNode(ctypes.Structure):
    _fields_ = [
        ("function", c_void_p),
        ("shape", c_uint * 7),
        ("parameters", POINTER(c_void_p)),
        ("extra", POINTER(c_size_t)),
        ("kernel", c_void_p),
        ("context", c_void_p),
    ]


def describe(node: KernelNode) -> dict[str, Any]:
    function, name, offset, size = c_void_p(node.function), c_char_p(), c_size_t(), c_size_t()
    assert driver.cuFuncGetName(byref(name), function) == 0 and name.value
    sizes: list[int] = []
    while driver.cuFuncGetParamInfo(function, c_size_t(len(sizes)), byref(offset), byref(size)) == 0:
        sizes.append(size.value)
    passed = None
    if node.extra:
        assert node.extra[0] == BUFFER_SIZE
        passed = c_size_t.from_address(node.extra[1]).value
    return {"name": name.value.decode(), "sizes": sizes, "passed_in_extra": passed}


def kernels_of(graph: torch.cuda.CUDAGraph) -> list[dict[str, Any]]:
    nodes, count, node = (c_void_p * 64)(), c_size_t(64), KernelNode()
    assert driver.cuGraphGetNodes(c_void_p(graph.raw_cuda_graph()), nodes, byref(count)) == 0
    return [
        describe(node)
        for handle in nodes[: count.value]
        if driver.cuGraphKernelNodeGetParams_v2(c_void_p(handle), byref(node)) == 0
    ]
