"""Allocates from many kinds of Python frame, each time a new size, and prints Python's own view of each stack."""

import asyncio
import ctypes
import itertools
import json
import sys
import threading

cuda = ctypes.CDLL("libcuda.so.1")  # releases the GIL for every call
cuda_with_gil = ctypes.PyDLL("libcuda.so.1")
context = ctypes.c_void_p()
sizes = itertools.count(1)
size_lock = threading.Lock()
stacks = {}


def frames():
    """As JSON, which keeps none of the code objects' own strings alive."""
    frame, found = sys._getframe(1), []
    while frame:
        found.append((frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno))
        frame = frame.f_back
    return json.dumps(found)


def allocate(driver=cuda):
    with size_lock:
        size = next(sizes)
    memory = ctypes.c_uint64()
    stacks[size], result = frames(), driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(size))
    assert result == 0


def recurse(depth):
    return recurse(depth - 1) if depth else allocate()


def generate():
    yield allocate()
    yield allocate()


def delegate():
    yield from generate()


async def coroutine():
    await asyncio.sleep(0)
    allocate()


class Constructed:
    def __init__(self):
        allocate()

    @property
    def value(self):
        return allocate()

    def __getitem__(self, key):
        return allocate()


def größe():
    allocate()


def 模型():
    größe()


def run_generated(file, function):
    """The code dies at once, so the next one is likely to get its address."""
    names = {"allocate": allocate}
    exec(compile(f"def {function}():\n    allocate()\n{function}()", file, "exec"), names)
    names.clear()


def in_thread(depth):
    assert cuda.cuCtxSetCurrent(context) == 0
    for _ in range(30):
        recurse(depth)


assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == cuda.cuCtxSetCurrent(context) == 0
allocate()
allocate(cuda_with_gil)
recurse(200)
list(delegate())
asyncio.run(coroutine())
[allocate() for _ in range(2)]
sorted([1], key=lambda _: allocate())
for _ in range(100):  # often enough for the interpreter to specialise the calls
    Constructed()[Constructed().value]
模型()
run_generated("/tmp/données/🚀.py", "launch")
for number in range(100, 200):
    run_generated(f"<generated>.{number}", "forward")
for number in range(100, 200):
    run_generated("<generated>", f"forward_{number}")
for number in range(100, 200):
    run_generated(f"/tmp/version_{number}/package/modeling_transformer.py", "forward")
for number in range(1, 50):  # the same file, function and bytecode, on ever new lines
    exec(compile("pass" + "\n" * number + "allocate()", "<string>", "exec"))
threads = [threading.Thread(target=in_thread, args=(depth,)) for depth in range(4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
print(json.dumps({size: json.loads(stack) for size, stack in stacks.items()}))
