"""Goes on allocating while Python shuts down: from daemon threads, an exit handler and a finaliser."""

import atexit
import ctypes
import sys
import threading

FROM_THREAD, FROM_HANDLER, FROM_FINALISER, STATUS = 1, 2, 3, 42

cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
running = threading.Semaphore(0)


# By the time of the finaliser, the globals of every module are gone.
def allocate(size, take=cuda.cuMemAlloc_v2, free=cuda.cuMemFree_v2, word=ctypes.c_uint64, byref=ctypes.byref):
    memory = word()
    take(byref(memory), word(size))
    free(memory)


def allocate_for_ever():
    cuda.cuCtxSetCurrent(context)
    while True:
        eval("allocate(FROM_THREAD)")  # code objects die all the while
        running.release()


class Finalised:
    def __del__(self, allocate=allocate, size=FROM_FINALISER):
        allocate(size)


assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
sys.kept_until_the_end = Finalised()
atexit.register(allocate, FROM_HANDLER)
for _ in range(4):
    threading.Thread(target=allocate_for_ever, daemon=True).start()
for _ in range(100):
    running.acquire()
sys.exit(STATUS)
