"""A seeded history of driver calls on two devices. Prints, for each step, what a plain model says each one holds."""

import ctypes
import json
import random
import sys
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

GRANULE = 2 << 20
driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


def create(name, *arguments, kind=c_uint64):
    result = kind()
    call(name, byref(result), *arguments)
    return result


def map_anew(handle, size):
    address = create("cuMemAddressReserve", size, c_size_t(0), c_uint64(0), c_uint64(0))
    call("cuMemMap", address, size, c_size_t(0), handle, c_uint64(0))
    return [("cuMemUnmap", address, size), ("cuMemAddressFree", address, size)]


def allocate(device, size):
    """Returns the part that it counts under, and the groups of calls that together release it, in any order."""
    way = random.choice(["plain", "pitched", "pinned", "ordered", "virtual"])
    if way == "plain":
        return "own", [[("cuMemFree_v2", create("cuMemAlloc_v2", size))]]
    if way == "pitched":
        address = create("cuMemAllocPitch_v2", byref(c_size_t()), c_size_t(4096), c_size_t(size.value // 4096), 4)
        return "own", [[("cuMemFree_v2", address)]]
    if way == "pinned":
        return "pinned", [[("cuMemFreeHost", create("cuMemHostAlloc", size, 0))]]
    if way == "ordered":
        return "own", [[("cuMemFreeAsync", create("cuMemAllocAsync", size, streams[device]), streams[device])]]
    handle = create("cuMemCreate", size, byref((c_int * 8)(1, 0, 1, device)), c_uint64(0))
    return "own", [[("cuMemRelease", handle)], *(map_anew(handle, size) for _ in range(random.randint(0, 2)))]


random.seed(int(sys.argv[1]))
call("cuInit", 0)
devices = range(min(create("cuDeviceGetCount", kind=c_int).value, 2))
contexts, streams, alive = [create("cuDevicePrimaryCtxRetain", device, kind=c_void_p) for device in devices], [], []
for context in contexts:
    call("cuCtxSetCurrent", context)
    streams.append(create("cuStreamCreate", 1, kind=c_void_p))
executable = create(
    "cuGraphInstantiateWithFlags", create("cuGraphCreate", 0, kind=c_void_p), c_uint64(0), kind=c_void_p
)

for _ in range(20):
    call("cuCtxSetCurrent", contexts[-1])
    call("cuGraphLaunch", executable, streams[-1])
    for _ in range(30):
        if alive and random.random() < 0.55:
            entry = random.choice(alive)
            call("cuCtxSetCurrent", contexts[entry["device"]])
            for release in entry["releases"].pop(random.randrange(len(entry["releases"]))):
                call(*release)
            alive = [entry for entry in alive if entry["releases"]]
        else:
            device, size = random.choice(devices), GRANULE * random.randint(1, 3)
            call("cuCtxSetCurrent", contexts[device])
            part, releases = allocate(device, c_size_t(size))
            alive.append({"device": device, "size": size, "part": part, "releases": releases})
    held = [{"own": 0, "pinned": 0} for _ in devices]
    for entry in alive:
        held[entry["device"]][entry["part"]] += entry["size"]
    print(json.dumps(held))
