"""usage: real_descriptors.py LIBPRODUCTS. Captures calls whose descriptors NVIDIA's own libraries have made."""

import ctypes
import sys
from ctypes import byref, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

FLOAT, COMPUTE_FLOAT, EPILOGUE, BIAS, A_SCALE, ADDS_BIAS = 0, 68, 7, 8, 17, 4
VARIANT_PACK, IDS, POINTERS, WORKSPACE, OF_INTEGERS, OF_POINTERS = 16, 1000, 1001, 1003, 3, 6

products, process = ctypes.CDLL(sys.argv[1]), ctypes.CDLL(None)
products.begin.restype = c_uint64
base = products.begin()
print(f"base={base}")
a, b, c, d, bias, scale, x, w, y, workspace = (c_void_p(base + 1024 * i) for i in range(10))

operation = c_void_p()
assert not products.cublasLtMatmulDescCreate(byref(operation), COMPUTE_FLOAT, FLOAT)
for attribute, value in ((EPILOGUE, c_uint32(ADDS_BIAS)), (BIAS, bias), (A_SCALE, scale)):
    size = c_size_t(ctypes.sizeof(value))
    assert not products.cublasLtMatmulDescSetAttribute(operation, attribute, byref(value), size)
process.cublasLtMatmul(None, operation, None, a, None, b, None, None, c, None, d, None, None, workspace, None, None)

pack = c_void_p()
assert not products.cudnnBackendCreateDescriptor(VARIANT_PACK, byref(pack))
assert not process.cudnnBackendSetAttribute(pack, POINTERS, OF_POINTERS, c_int64(3), (c_void_p * 3)(x, w, y))
assert not products.cudnnBackendSetAttribute(pack, IDS, OF_INTEGERS, c_int64(3), (c_int64 * 3)(*b"xwy"))
assert not products.cudnnBackendSetAttribute(pack, WORKSPACE, OF_POINTERS, c_int64(1), byref(workspace))
assert not products.cudnnBackendFinalize(pack)
process.cudnnBackendExecute(None, None, pack)
products.end()
