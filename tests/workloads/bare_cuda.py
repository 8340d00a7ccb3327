"""The driver through ctypes, for programs that must start in a blink, or on a Python that has no PyTorch."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")


def made_by(function, *arguments):
    handle = ctypes.c_void_p()
    assert function(ctypes.byref(handle), *arguments) == 0
    return handle


def start():
    cuda.cuInit(0)
    cuda.cuCtxSetCurrent(made_by(cuda.cuDevicePrimaryCtxRetain, 0))
    return made_by(cuda.cuStreamCreate, 1), made_by(cuda.cuMemAlloc_v2, ctypes.c_size_t(1 << 20))


def captured(stream, buffer, length):
    graph = ctypes.c_void_p()
    cuda.cuStreamBeginCapture_v2(stream, 0)
    cuda.cuMemsetD8Async(buffer, 0, ctypes.c_size_t(length), stream)
    cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
    return made_by(cuda.cuGraphInstantiateWithFlags, graph, ctypes.c_ulonglong(0))
