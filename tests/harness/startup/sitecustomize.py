"""Every Python that the tests start loads this. It keeps PyTorch from aborting at exit, with or without the shim.

An autograd thread wakes the caller of backward() first, and destroys the finished task afterwards. That takes the GIL
if the task holds a Python callback, as FSDP2's does. On a busy machine the interpreter may be shutting down by then.
CPython ends the thread with pthread_exit, inside a C++ destructor: "terminate called without an active exception".

    PyThread_exit_thread < take_gil < gil_scoped_acquire < THPEngine_queue_callback's deleter < ~GraphTask
    < torch::autograd::Engine::thread_main
"""

import atexit
import os
import sys
import time


def is_busy_autograd_thread(thread):
    """The GIL is free during the read, so a thread that sleeps then is not waiting for it."""
    try:
        with open(f"/proc/self/task/{thread}/stat") as file:
            status = file.read()
    except OSError:  # it has ended
        return False
    return "(pt_autograd_" in status and ") S " not in status


@atexit.register
def wait_for_autograd_threads():
    while "torch" in sys.modules and any(map(is_busy_autograd_thread, os.listdir("/proc/self/task"))):
        time.sleep(0.001)
