"""A server with no library: it captures and tries 100 sizes, and serves 60 steps. The argument is how it goes on."""

import ctypes
import multiprocessing
import os
import signal
import sys
import time

from bare_cuda import captured, cuda, made_by, start

scenario, served = sys.argv[1], multiprocessing.Event()


def capture_all(stream, buffer):
    graphs = {}
    for batch_size in range(100, 0, -1):
        graphs[batch_size] = captured(stream, buffer, batch_size)
        for _ in range(2):
            cuda.cuGraphLaunch(graphs[batch_size], stream)
    return graphs


def serve():
    title = ctypes.c_char_p.in_dll(ctypes.CDLL(None), "program_invocation_name")
    ctypes.memmove(title, b"engine\0", 7)
    parent, (stream, buffer) = os.getppid(), start()
    graphs = capture_all(stream, buffer)
    for step in range(60):
        if scenario == "captures-late" and step == 30:
            graphs[4] = captured(stream, buffer, 500)
        cuda.cuGraphLaunch(graphs[4 if step >= 15 else 8], stream)
        cuda.cuMemFree_v2(made_by(cuda.cuMemAlloc_v2, ctypes.c_size_t(512)))
    served.set()
    if scenario == "worker-is-killed":
        os.kill(os.getpid(), signal.SIGKILL)
    if "ends-worker" in scenario:
        time.sleep(600)
    if scenario == "parent-is-killed":
        os.kill(parent, signal.SIGKILL)
        while os.getppid() == parent:
            time.sleep(0.01)


if scenario == "two-in-turn":
    first = multiprocessing.get_context("fork").Process(target=serve)
    first.start()
    first.join()
worker = multiprocessing.get_context("fork").Process(target=serve)
worker.start()
if "ends-worker" in scenario:
    served.wait()
    worker.terminate()
worker.join()
sys.exit(scenario.endswith("fails"))
