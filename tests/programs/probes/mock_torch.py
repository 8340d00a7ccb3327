"""Tensors that lie in memory as PyTorch's do, and their allocator. The first argument is the libraries' folder."""

import atexit  # noqa: F401  # as PyTorch does
import ctypes
import itertools
import math
import struct
import sys
from ctypes import byref, c_int64, c_size_t, c_void_p

ON_GPU, FLOAT32, BLOCK = 1, 6, 1 << 20
STORAGE, OBJECT, DIMENSIONS, SIZES, ELEMENTS, TYPE = 2, 6, 7, 8, 19, 20

cuda = ctypes.CDLL("libcuda.so.1")
ctypes.CDLL(f"{sys.argv[1]}/libc10.so", ctypes.RTLD_GLOBAL)
report = ctypes.CDLL(None)["_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"]
report_failure = ctypes.CDLL(None)["_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"]
context, segment = c_void_p(), c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
ctypes.CDLL(f"{sys.argv[1]}/libc10_cuda.so").allocate_segment(byref(segment), 1024 * BLOCK)
blocks, native_parts = itertools.count(), []


class Tensor(float):
    """A float's value is where PyTorch keeps its pointer."""

    def __new__(cls, *shape):
        index, impl, storage = next(blocks), (c_int64 * 32)(), (c_int64 * 6)()
        tensor = float.__new__(cls, *struct.unpack("d", struct.pack("q", ctypes.addressof(impl))))
        storage[2], storage[5] = segment.value + index * BLOCK, ON_GPU
        impl[STORAGE], impl[OBJECT], impl[DIMENSIONS] = ctypes.addressof(storage), id(tensor), len(shape)
        impl[SIZES : SIZES + len(shape)], impl[ELEMENTS], impl[TYPE] = shape, math.prod(shape), FLOAT32
        native_parts.append((impl, storage))
        report(c_void_p(storage[2]), c_int64(BLOCK), c_size_t((index + 1) * BLOCK), c_size_t(1024 * BLOCK), ON_GPU)
        return tensor


class Parameter(Tensor):
    pass


def run_out_of_memory():
    """The shim then asks the interpreter."""
    report_failure(c_int64(BLOCK), c_size_t(0), c_size_t(1024 * BLOCK), ON_GPU)


def allocate_and_free():
    for size in (BLOCK, -BLOCK):
        report(c_void_p(segment.value + 1023 * BLOCK), c_int64(size), c_size_t(0), c_size_t(1024 * BLOCK), ON_GPU)


library = ctypes.CDLL(f"{sys.argv[1]}/libtorch_python.so")
c_void_p.in_dll(library, "THPVariableClass").value = id(Tensor)
c_void_p.in_dll(library, "ParameterClass").value = id(Parameter)
