"""Measures what the shim adds to a call, from one thread and from eight. docs/benchmarks.md gives the method."""

import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import (
    BUILD,
    NATIVE,
    PYTHON,
    PYTHON_FRAMES,
    SHIM,
    TARGET_BYTES_PER_EVENT,
    Estimate,
    environment,
    estimate,
    records,
    verdict,
)

THREADS = 8
TARGET_THREAD_RATIO = 2


class Call(NamedTuple):
    title: str
    loop: str
    target_ns: int


CALLS = [
    Call("kernel launch", "kernel_launches", 10),
    Call("graph launch", "graph_launches", 250),
    Call("tensor event", "tensor_events", 250),
]


class Cost(NamedTuple):
    bare: float
    added: Estimate
    bytes_per_call: float


def verify(call: Call, host: list[str], trace: Path, calls: int) -> None:
    """A shim that recorded nothing would be very fast, so the records are counted, and their stacks looked at."""
    kinds: Counter[str] = Counter()
    kernels = 0
    for kind, fields in records(trace, "eager_kernels"):
        kinds[kind] += 1
        kernels += fields["count"] if fields else 0
    found = {
        "kernel_launches": kernels,
        "graph_launches": kinds["launch"],
        "tensor_events": kinds["tensor_alloc"] + kinds["tensor_free"],
    }[call.loop]
    has_stacks = kinds["python_frame"] >= PYTHON_FRAMES if host is PYTHON else kinds["native_frame"] > 0
    if found != calls or not has_stacks:
        sys.exit(f"bench: {call.title}: the trace holds {found} of {calls} events, or lacks their stacks")


def measure(call: Call, host: list[str], threads: int = 1, idle_driver: bool = False) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(Path(folder)) | {"BENCH_THREADS": str(threads)}
        if idle_driver:
            variables["LD_PRELOAD"] = f"{SHIM}:{BUILD / 'programs' / 'libidle_driver.so'}"
        command = [*host, str(BUILD / "programs" / "libcalls.so"), call.loop]
        output = subprocess.check_output(command, env=variables, text=True)
        rounds = [[int(number) for number in line.split()] for line in output.splitlines()]
        calls = sum(count for count, _, _ in rounds)
        (trace,) = Path(folder).iterdir()
        verify(call, host, trace, calls)
        return Cost(
            median(bare / count for count, bare, _ in rounds),
            estimate([(traced - bare) / count for count, bare, traced in rounds]),
            trace.stat().st_size / calls,
        )


def main() -> None:
    print(f"{'ns a call':30}{'bare':>6}{'added':>28}{'bytes':>7}")
    for call in CALLS:
        for stack, host in (("Python", PYTHON), ("native", NATIVE)):
            cost = measure(call, host)
            fast = f"{call.target_ns} ns: {verdict(cost.added.value <= call.target_ns)}, " if host is PYTHON else ""
            print(
                f"{f'{call.title}, {stack} stack':30}{cost.bare:6.0f}{f'{cost.added:.1f}':>28}"
                f"{cost.bytes_per_call:7.2f}   {fast}"
                f"{TARGET_BYTES_PER_EVENT} bytes: {verdict(cost.bytes_per_call <= TARGET_BYTES_PER_EVENT)}",
                flush=True,
            )
    print(f"\n{'added ns a call':16}{'1 thread':>26}{f'{THREADS} threads':>26}{'ratio':>7}")
    for call in CALLS:
        one, many = (measure(call, PYTHON, threads, idle_driver=True).added for threads in (1, THREADS))
        ratio = many.value / one.value
        print(
            f"{call.title:16}{f'{one:.1f}':>26}{f'{many:.1f}':>26}{ratio:7.2f}"
            f"   {TARGET_THREAD_RATIO} times: {verdict(ratio <= TARGET_THREAD_RATIO)}",
            flush=True,
        )


if __name__ == "__main__":
    main()
