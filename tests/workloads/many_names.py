"""Fills one of the shim's tables, and then leaks from a new line. It needs only the driver."""

import ctypes
import sys

cuda = ctypes.CDLL("libcuda.so.1")
context, memory = ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
stream, graph, executable = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
cuda.cuStreamCreate(ctypes.byref(stream), 1)
cuda.cuGraphCreate(ctypes.byref(graph), 0)
cuda.cuGraphInstantiateWithFlags(ctypes.byref(executable), graph, ctypes.c_uint64(0))


def wander(depth, path):
    if not depth:
        return cuda.cuMemAlloc_v2(ctypes.byref(memory), 512), cuda.cuMemFree_v2(memory)
    if path & 1:
        return wander(depth - 1, path >> 1)
    return wander(depth - 1, path >> 1)


def leak(depth):
    return leak(depth - 1) if depth else cuda.cuMemAlloc_v2(ctypes.byref(memory), 4 << 20)  # @leak


for number in range(int(sys.argv[2])):
    if sys.argv[1] == "frames":
        wander(40, number * 0x9E3779B97F4A7C15)
    else:
        exec(compile("wander(0, 0)", sys.argv[1] % number, "exec"))
for _ in range(200):
    cuda.cuGraphLaunch(executable, stream)
    leak(50)
