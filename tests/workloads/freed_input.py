"""A graph's input is freed between replays, as cudagraph trees may let it be. It needs no PyTorch."""

import ctypes
import sys
from ctypes import byref, c_int64, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
report = ctypes.CDLL(None)["_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"]
context, stream, segment, graph, executable = (c_void_p() for _ in range(5))
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(byref(stream), 1)
ctypes.CDLL(sys.argv[2]).allocate_segment(byref(segment), 2 << 20)
report(segment, c_int64(512), c_int64(512), c_int64(2 << 20), 1)
cuda.cuStreamBeginCapture_v2(stream, 0)
cuda.cuMemsetD8Async(segment, 0, 512, stream)
cuda.cuStreamEndCapture(stream, byref(graph))
cuda.cuGraphInstantiateWithFlags(byref(executable), graph, c_int64(0))
report(segment, c_int64(-512), c_int64(0), c_int64(2 << 20), 1)
for _ in range(30):
    cuda.cuGraphLaunch(executable, stream)
