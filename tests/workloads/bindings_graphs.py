"""usage: bindings_graphs.py SCENARIO [--fixed]

Faults in a program that calls the driver through NVIDIA's cuda-bindings.
"""

import ctypes
import sys

from cuda.bindings import driver

STEPS, MIB = 60, 1 << 20
FIXED = "--fixed" in sys.argv
PTX = b""".version 7.0
.target sm_75
.address_size 64
.visible .entry clear(.param .u64 target)
{
  .reg .b64 %a;
  ld.param.u64 %a, [target];
  st.global.u32 [%a], 0;
  ret;
}
\0"""


def checked(answer):
    result, *values = answer
    if result:
        sys.exit(result.name)
    return values[0] if values else None


def clear(target):
    arguments = (int(target),), (ctypes.c_void_p,)
    checked(driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, 0))  # @launch


def capture(work):
    checked(driver.cuStreamBeginCapture(stream, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))  # @capture
    work()
    graph = checked(driver.cuStreamEndCapture(stream))
    executable = checked(driver.cuGraphInstantiate(graph, 0))
    checked(driver.cuGraphDestroy(graph))
    return executable


def launch(executable):
    checked(driver.cuGraphLaunch(executable, stream))  # @replay
    checked(driver.cuStreamSynchronize(stream))


def record_at_every_step(target_at):
    executable = None
    for step in range(STEPS):
        if not (executable and FIXED):
            executable = capture(lambda: clear(target_at(step)))  # noqa: B023
        launch(executable)


def recapture():
    record_at_every_step(lambda step: total)


def moved_input():
    data = checked(driver.cuMemAlloc(MIB))  # @data
    record_at_every_step(lambda step: int(data) + 1024 * step)


def freed_input():
    batch = checked(driver.cuMemAlloc(16 * MIB))  # @allocated
    executable = capture(lambda: clear(batch))
    if not FIXED:
        checked(driver.cuMemFree(batch))  # @freed
    for _ in range(STEPS):
        launch(executable)


def leak():
    executable = capture(lambda: clear(total))
    for _ in range(STEPS):
        launch(executable)
        output = checked(driver.cuMemAlloc(2 * MIB))  # @kept
        if FIXED:
            checked(driver.cuMemFree(output))


def sync_in_capture():
    def work():
        clear(total)
        if not FIXED:
            driver.cuStreamSynchronize(stream)  # @sync

    executable = capture(work)
    for _ in range(STEPS):
        launch(executable)


checked(driver.cuInit(0))
checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
stream = checked(driver.cuStreamCreate(driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
kernel = checked(driver.cuModuleGetFunction(checked(driver.cuModuleLoadData(PTX)), b"clear"))
total = checked(driver.cuMemAlloc(MIB))
globals()[sys.argv[1]]()
