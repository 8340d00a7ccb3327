"""Keeps tensors in awkward places. The second argument names how. Most have the shim look until their input ends."""

import collections
import ctypes
import dataclasses
import functools
import gc
import os
import queue
import select
import sys
import threading
import time
import traceback
import types
import weakref

from mock_torch import Parameter, Tensor, allocate_and_free, run_out_of_memory


def is_over():
    return select.select([sys.stdin], [], [], 0.005)[0]


def be_walked():
    while not is_over():
        run_out_of_memory()


def in_thread(function):
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    return thread


class Slotted:
    __slots__ = ("first", "second")


@dataclasses.dataclass
class Entry:
    step: int
    logits: Tensor


class Meter:
    shared = None

    def __init__(self):
        self.history = [Entry(step, Tensor(8, 4)) for step in range(212)]


def remembering(seen):
    return lambda: seen


def wait_with_local():
    staged = Tensor(7)  # noqa: F841
    threading.Event().wait()


def fail_with(argument):
    raise KeyError


def failure_with(*tensors):
    """The frames of its traceback have all ended."""
    try:
        fail_with(*tensors)
    except KeyError as error:
        del tensors
        return error


def places():
    global table
    table = {"queries": Tensor(1), "hf_AbC123dEf456GhI789jKl0": Tensor(2)}
    meter, slotted, callback = Meter(), Slotted(), remembering([Tensor(3)])  # noqa: F841
    slotted.second, Meter.shared = Tensor(4), Tensor(5)
    window = collections.deque([Tensor(6), Tensor(6)], 50)  # noqa: F841
    cached = functools.lru_cache(20)(lambda key: Tensor(11))
    cached(1), cached(2), cached(3)
    pair, by_request = (None, Parameter()), {number: Tensor(9) for number in range(40)}  # noqa: F841
    error, cleared = failure_with(Tensor(10)), failure_with(Tensor(11))  # noqa: F841
    traceback.clear_frames(cleared.__traceback__)
    in_thread(wait_with_local)
    be_walked()


def plain_objects():
    """Asking for an object's __dict__ would make one, and the interpreter would reach its attributes more slowly."""

    def layout(*objects):
        return [list(map(type, gc.get_referents(one))) for one in objects]

    entry, sparse, asked = Entry(1, Tensor(1)), Entry(2, Tensor(2)), Entry(3, Tensor(3))
    sparse.extra = Tensor(4)
    del sparse.step
    vars(asked)
    before = layout(entry, sparse, asked)
    be_walked()
    assert layout(entry, sparse, asked) == before


ran = []


def trap(*_):
    ran.append(sys._getframe().f_back.f_code.co_name)
    raise RuntimeError


TRAPS = ["__getattr__", "__getattribute__", "__repr__", "__str__", "__iter__", "__len__", "__bool__", "__getitem__"]


def trapped(*bases, **more):
    metaclass = type("Trapped", (type,), {"__getattr__": trap, "__instancecheck__": trap, "__subclasscheck__": trap})
    members = dict.fromkeys([*TRAPS, "__eq__", "items", "keys", "values", "shape"], trap)
    return metaclass("Trapped", bases, members | {"__class__": property(trap), "__hash__": object.__hash__} | more)


def hostile():
    lazy, mapping, sequence = trapped()(), trapped(dict)(), trapped(list)()
    object.__setattr__(lazy, "inner", Tensor(1))
    dict.__setitem__(mapping, trapped()(), Tensor(2))
    list.append(sequence, trapped(Tensor)(3))
    masked = trapped(**{"__dict__": property(trap)})()
    object.__setattr__(masked, "inner", Tensor(4))
    sys.modules["lazy_module"] = trapped(types.ModuleType)("lazy_module")
    cycle = [Tensor(5)]
    cycle.append(cycle)
    chain = [Tensor(6)]
    for _ in range(100):
        chain = [chain]
    endless = []
    for _ in range(200_000):
        endless = [endless]
    odd = types.SimpleNamespace(**{"\udc80": Tensor(7)})  # noqa: F841
    kept = (lazy, mapping, sequence, masked, cycle, cycle[0], chain)
    counts, last = list(map(sys.getrefcount, kept)), weakref.ref(cycle[0])
    be_walked()
    assert list(map(sys.getrefcount, kept)) == counts and gc.isenabled()
    del kept, cycle[0]
    assert (ran, last()) == ([], None)


def churning():
    """Other threads change the containers, and the collector runs often."""
    tensors = [Tensor(1) for _ in range(50)]
    shared = types.SimpleNamespace(anchor=Tensor(2), items=[], table={}, window=collections.deque(maxlen=30))

    def churn():
        while True:
            for number, tensor in enumerate(tensors):
                shared.items.append(Entry(number, tensor))
                shared.table[f"key{number}"] = {"inner": [tensor], "again": shared}
                shared.window.append((tensor, remembering(tensor)))
            shared.items = sorted(shared.items, key=lambda entry: -entry.step)
            shared.items.clear(), shared.table.clear()
            allocate_and_free()

    sys.setswitchinterval(1e-5)
    gc.set_threshold(20)
    for _ in range(3):
        in_thread(churn)
    be_walked()


def blocked():
    """The main thread never runs another instruction until the end."""

    def serve():
        cache = [Tensor(1)]  # noqa: F841
        while not is_over():
            run_out_of_memory()
            allocate_and_free()

    in_thread(serve).join()


def forking():
    """Each child is made while the shim's thread may want the GIL, and ends as a program does."""
    kept = Tensor(1)  # noqa: F841
    in_thread(blocked)
    while not is_over():
        if not (child := os.fork()):
            sys.exit(7)
        time.sleep(0.25)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7


def ending():
    """Threads go on asking for walks while the interpreter is taken apart."""
    global last
    last = Tensor(1)

    def ask_for_ever():
        while True:
            run_out_of_memory()
            allocate_and_free()

    for _ in range(3):
        in_thread(ask_for_ever)
    time.sleep(0.3)


def waiting():
    """Only a process with a communicator is watched."""
    nccl, communicators = ctypes.CDLL("libnccl.so.2"), (ctypes.c_void_p * 2)()
    assert nccl.ncclCommInitAll(communicators, 2, None) == 0
    shards = queue.Queue()
    in_thread(lambda: shards.put(sys.stdin.read()))
    allocate_and_free()
    shards.get()  # @stuck


def raising():
    batch = Tensor(1)  # noqa: F841
    raise type("BadShard", (Exception,), {"__str__": lambda _: "mine"})(*sys.argv[3:])  # @raised


def leaking():
    """The third argument is the name of what keeps the tensors, and of its class."""
    holder = types.SimpleNamespace(**{sys.argv[3]: type(sys.argv[3], (list,), {})()})
    for _ in range(200):
        allocate_and_free()
        getattr(holder, sys.argv[3]).append(Tensor(512, 512))
        time.sleep(0.001)
    globals()["holder"] = holder
    raise ValueError(sys.argv[3])


globals()[sys.argv[2]]()
