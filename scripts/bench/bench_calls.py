"""Measures what the shim adds to a call, from one thread and from eight. docs/benchmarks.md gives the method."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench import (
    ANALYZER,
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
PROCESSES, PAIRS = 20, 10
PROBE_MARGIN = 1.25
RECORDS_AT_START = 500
HOSTS = {"Python": PYTHON, "native": NATIVE}


class Call(NamedTuple):
    title: str
    loop: str
    target_ns: int
    counted_as: str
    others: int = 0  # the events of the set-up that are counted with it


CALLS = [
    Call("kernel launch", "kernel_launches", 10, "eager_kernels"),
    Call("graph launch", "graph_launches", 250, "launches"),
    Call("tensor event", "tensor_events", 250, "events", others=4),
]
PRODUCT = Call("matrix product", "products", 10, "")  # outside a capture it leaves no record


class Round(NamedTuple):
    """Nanoseconds a call, and those of the probe."""

    bare: float
    added: float
    probe: int


class Run(NamedTuple):
    rounds: list[Round]
    bytes_per_call: float


def verify(call: Call, host: list[str], trace: Path, calls: int) -> None:
    """A shim that recorded nothing would be very fast, so the events are counted, and their stacks looked at."""
    check = subprocess.run([ANALYZER, "check", "--json", trace], stdout=subprocess.PIPE)
    (process,) = json.loads(check.stdout)["processes"]
    kinds = Counter(kind for kind, _ in islice(records(trace), RECORDS_AT_START))
    has_stacks = kinds["python_frame"] >= PYTHON_FRAMES if host is PYTHON else kinds["native_frame"] > 0
    if not 0 <= process[call.counted_as] - calls <= call.others or not has_stacks:
        sys.exit(f"bench: {call.title}: the trace holds {process[call.counted_as]} of {calls} events, or lacks stacks")


def run(call: Call, host: list[str], threads: int = 1, idle_driver: bool = False) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        variables = environment(Path(folder)) | {"BENCH_THREADS": str(threads)}
        if idle_driver:
            variables["LD_PRELOAD"] = f"{SHIM}:{BUILD / 'programs' / 'libidle_driver.so'}"
        command = [*host, str(BUILD / "programs" / "libcalls.so"), call.loop]
        output = subprocess.check_output(command, env=variables, text=True)
        rows = [[int(number) for number in line.split()] for line in output.splitlines()]
        calls = sum(count for count, *_ in rows)
        (trace,) = Path(folder).iterdir()
        if call.counted_as:
            verify(call, host, trace, calls)
        rounds = [Round(bare / count, (traced - bare) / count, probe) for count, bare, traced, probe in rows]
        return Run(rounds, trace.stat().st_size / calls)


def added(rounds: list[Round]) -> Estimate:
    return estimate([one.added for one in rounds])


def measure_calls() -> None:
    """The kinds take turns, so that each meets the machine in all its moods."""
    kinds = [(call, stack) for call in CALLS for stack in HOSTS]
    turns = [{(call, stack): run(call, HOSTS[stack]) for call, stack in kinds} for _ in range(PROCESSES)]
    rounds = {kind: [one for turn in turns for one in turn[kind].rounds] for kind in kinds}
    probes = sorted(one.probe for of_kind in rounds.values() for one in of_kind)
    undisturbed = probes[len(probes) // 50] * PROBE_MARGIN
    print(f"{'ns a call':30}{'bare':>6}{'added, core alone':>26}{'rounds':>8}{'added, core shared':>26}{'bytes':>7}")
    for call, stack in kinds:
        alone = [one for one in rounds[call, stack] if one.probe <= undisturbed]
        shared = [one for one in rounds[call, stack] if one.probe > undisturbed]
        if not alone:
            sys.exit(f"bench: {call.title}: no round had the core to itself")
        size = turns[0][call, stack].bytes_per_call
        fast = f"{call.target_ns} ns: {verdict(added(alone).value <= call.target_ns)}, " if stack == "Python" else ""
        print(
            f"{f'{call.title}, {stack} stack':30}{median(one.bare for one in alone):6.0f}{f'{added(alone):.1f}':>26}"
            f"{len(alone) / len(alone + shared):8.0%}{f'{added(shared):.1f}' if shared else '':>26}{size:7.2f}"
            f"   {fast}{TARGET_BYTES_PER_EVENT} bytes: {verdict(size <= TARGET_BYTES_PER_EVENT)}",
            flush=True,
        )


def measure_products() -> None:
    cost = added([one for _ in range(PROCESSES) for one in run(PRODUCT, NATIVE, idle_driver=True).rounds])
    met = verdict(cost.value <= PRODUCT.target_ns)
    print(f"\n{PRODUCT.title}, all rounds: {cost:.1f} ns   {PRODUCT.target_ns} ns: {met}")


def measure_threads() -> None:
    print(f"\n{'added ns a call':16}{'1 thread':>26}{f'{THREADS} threads':>26}{'ratio':>7}")
    for call in CALLS:
        pairs = [[run(call, PYTHON, threads, idle_driver=True) for threads in (1, THREADS)] for _ in range(PAIRS)]
        one, many = (added([one for process in side for one in process.rounds]) for side in zip(*pairs, strict=True))
        ratio = many.value / one.value
        print(
            f"{call.title:16}{f'{one:.1f}':>26}{f'{many:.1f}':>26}{ratio:7.2f}"
            f"   {TARGET_THREAD_RATIO} times: {verdict(ratio <= TARGET_THREAD_RATIO)}",
            flush=True,
        )


if __name__ == "__main__":
    measure_calls()
    measure_products()
    measure_threads()
