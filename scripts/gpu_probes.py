"""usage: gpu_probes.py PROBE...

The questions of scripts/gpu-check that need PyTorch on a real GPU. A probe that fails does not stop the next.
"""

import ctypes
import sys
import time
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch

LAYERS, WIDTH, ROWS = 16, 256, 32
ROUNDS, STEPS_PER_ROUND = 15, 20
KERNEL_NODE = 0


class KernelNode(ctypes.Structure):
    _fields_ = [
        ("func", ctypes.c_void_p),
        ("shape", ctypes.c_uint * 7),
        ("arguments", ctypes.c_void_p * 2),
        ("kern", ctypes.c_void_p),
        ("context", ctypes.c_void_p),
    ]


class Job:
    """A training step of small kernels, so that its time is the host's and any overhead shows."""

    def __init__(self) -> None:
        layers = [layer for _ in range(LAYERS) for layer in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU())]
        self.model = torch.nn.Sequential(*layers).cuda()
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=1e-3)
        self.batch = torch.ones(ROWS, WIDTH, device="cuda")

    def step(self) -> None:
        self.optimizer.zero_grad()
        self.model(self.batch).square().mean().backward()
        self.optimizer.step()

    def capture(self) -> torch.cuda.CUDAGraph:
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.step()
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        with torch.cuda.graph(graph, stream=stream):
            self.step()
        graph.instantiate()
        return graph


def owner_of(address: int | None) -> str:
    info = (ctypes.c_char_p * 4)()  # Dl_info, which starts with the file's name
    ctypes.CDLL(None).dladdr(ctypes.c_void_p(address), info)
    file = info[0]
    return Path(file.decode()).name if file else "no library"


def entry_points() -> None:
    torch.zeros(1, device="cuda")
    runtime = ctypes.CDLL(f"libcudart.so.{str(torch.version.cuda).split('.')[0]}")
    for look_up, version in (("cudaGetDriverEntryPoint", []), ("cudaGetDriverEntryPointByVersion", [12000])):
        for name in (b"cuMemMap", b"cuLaunchKernel"):
            function = ctypes.c_void_p()
            result = getattr(runtime, look_up)(name, ctypes.byref(function), *version, ctypes.c_uint64(0), None)
            print(f"{look_up}({name.decode()}): result {result}, a function of {owner_of(function.value)}")


def node_handles() -> None:
    driver, graph = ctypes.CDLL("libcuda.so.1"), Job().capture()
    handle, count = ctypes.c_void_p(graph.raw_cuda_graph()), ctypes.c_size_t()
    driver.cuGraphGetNodes(handle, None, ctypes.byref(count))
    nodes = (ctypes.c_void_p * count.value)()
    driver.cuGraphGetNodes(handle, nodes, ctypes.byref(count))
    kinds: Counter[str] = Counter()
    for node in map(ctypes.c_void_p, nodes):
        kind, kernel, name = ctypes.c_int(), KernelNode(), ctypes.c_char_p()
        driver.cuGraphNodeGetType(node, ctypes.byref(kind))
        if kind.value == KERNEL_NODE and not driver.cuGraphKernelNodeGetParams_v2(node, ctypes.byref(kernel)):
            result = driver.cuFuncGetName(ctypes.byref(name), ctypes.c_void_p(kernel.func))
            handles = f"func {'set' if kernel.func else 'null'}, kern {'set' if kernel.kern else 'null'}"
            kinds[f"{handles}, cuFuncGetName(func) gives {result}"] += 1
    for description, number in kinds.items():
        print(f"{number} kernel nodes of a training step: {description}")


def cupti() -> torch.profiler.profile:
    return torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])


def profiler() -> None:
    job, replays = Job(), 5
    graph = job.capture()
    with cupti() as profile:
        job.step()
        for _ in range(replays):
            graph.replay()
        torch.cuda.synchronize()
    events = profile.events()
    launches = sum(event.name == "cudaGraphLaunch" for event in events)
    on_device = sum(event.device_type.name == "CUDA" for event in events)
    print(f"the program: {replays} graph launches")
    print(f"torch.profiler: {launches} graph launches, {on_device} events on the device")


def print_step_time(title: str, step: Callable[[], None]) -> None:
    times = []
    for _ in range(1 + ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(STEPS_PER_ROUND):
            step()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / STEPS_PER_ROUND * 1e6)
    warm = times[1:]
    print(f"  {title}: {median(warm):.0f} us (median of {ROUNDS} rounds, {min(warm):.0f} to {max(warm):.0f})")


def step_times() -> None:
    print_step_time("eager step", Job().step)
    job = Job()
    print_step_time("graphed step", job.capture().replay)


def succeeds(probe: Callable[[], None]) -> bool:
    try:
        probe()
    except Exception as error:
        print(f"{probe.__name__} failed: {error!r:.200}")
        traceback.print_exc()
        return False
    return True


if __name__ == "__main__":
    probes = {probe.__name__: probe for probe in (entry_points, node_handles, profiler, step_times)}
    print(f"PyTorch {torch.__version__}, Python {sys.version.split()[0]}")
    sys.exit(not all([succeeds(probes[name]) for name in sys.argv[1:]]))
