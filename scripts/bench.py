"""Measures what the shim adds to a call, and how fast the analyzer reads. docs/benchmarks.md gives the method."""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from statistics import median

ROOT = Path(__file__).resolve().parent.parent
BUILD = (ROOT / (sys.argv[1] if len(sys.argv) > 1 else "build")).resolve()
ANALYZER = BUILD / "graphwatch"
LOOPS = BUILD / "programs" / "libbench.so"
ROUNDS = 9
PYTHON_FRAMES = 40
READ_TARGET = 5e6
HISTORY_ROUNDS = 3
HISTORY_TARGET_SECONDS = 3
HISTORY_TARGET_MB = 300
MANY_GRAPHS_TARGET_SECONDS = 5

# Like a model's stack, it has a code object for each frame, and several files.
FROM_PYTHON = f"""
import ctypes, sys
call = getattr(ctypes.CDLL(sys.argv[1]), sys.argv[2])
for depth in range({PYTHON_FRAMES - 1}):
    file = f"/usr/lib/python3/site-packages/some_library/models/layers/module_{{depth // 2}}.py"
    call = eval(compile("lambda: inner()", file, "eval"), {{"inner": call}})
call()
"""
NATIVE = [str(BUILD / "programs" / "host")]
PYTHON = [sys.executable, "-c", FROM_PYTHON]


@dataclass
class Case:
    title: str
    host: list[str]
    loop: str
    target_ns: int


CASES = [
    Case("kernel launch, Python stack", PYTHON, "kernel_launches", 20),
    Case("kernel launch, native stack", NATIVE, "kernel_launches", 20),
    Case("graph launch, Python stack", PYTHON, "graph_launches", 1000),
    Case("graph launch, native stack", NATIVE, "graph_launches", 1000),
    Case("tensor event, Python stack", PYTHON, "tensor_events", 1000),
    Case("tensor event, native stack", NATIVE, "tensor_events", 1000),
]


def facts(output: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^(\w+)=(\d+)$", output, re.MULTILINE)}


def run_loop(host: list[str], loop: str, traces: Path | None) -> dict[str, int]:
    environment = os.environ | {"LD_LIBRARY_PATH": str(ROOT / "build" / "device")}
    if traces:
        environment |= {"LD_PRELOAD": str(BUILD / "libgraphwatch.so"), "GRAPHWATCH_OUTPUT": str(traces)}
    output = subprocess.check_output([*host, str(LOOPS), loop], env=environment, text=True)
    return facts(output)


def verify(case: Case, trace: Path, events: int) -> None:
    """A shim that recorded nothing would be very fast, so the records are counted, and their stacks looked at."""
    wanted = {"graph_launches": ('"launch"',), "tensor_events": ('"tensor_alloc"', '"tensor_free"')}.get(case.loop, ())
    found, python_frames, native_frames = 0, 0, 0
    with subprocess.Popen([ANALYZER, "dump", "--json", trace], stdout=subprocess.PIPE, text=True) as dump:
        for line in dump.stdout or ():
            kind = line[line.index(":") + 1 : line.index(",")].strip()
            found += kind in wanted
            python_frames += kind == '"python_frame"'
            native_frames += kind == '"native_frame"'
            if kind == '"eager_kernels"' and not wanted:
                found += json.loads(line)["count"]
    has_stacks = python_frames >= PYTHON_FRAMES if case.host is PYTHON else native_frames > 0
    if dump.returncode or found != events or not has_stacks:
        sys.exit(f"bench: {case.title}: the trace holds {found} of {events} events, or lacks their stacks")


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def measure_case(case: Case, traces: Path) -> None:
    bare: list[float] = []
    traced: list[float] = []
    for _ in range(ROUNDS):
        for times, folder in ((bare, None), (traced, traces)):
            told = run_loop(case.host, case.loop, folder)
            times.append(told["nanoseconds"] / told["events"])
    events = told["events"]
    files = sorted(traces.iterdir())
    if len(files) != ROUNDS:
        sys.exit(f"bench: {case.title}: {ROUNDS} rounds left {len(files)} traces")
    for file in files:
        verify(case, file, events)
    added = [with_shim - without for with_shim, without in zip(traced, bare, strict=True)]
    spread = f"{min(added):.0f} to {max(added):.0f}"
    print(
        f"{case.title:30}{median(bare):8.0f}{median(added):9.1f}{spread:>14}{files[0].stat().st_size / events:8.2f}"
        f"   under {case.target_ns} ns: {verdict(median(added) < case.target_ns)}",
        flush=True,
    )


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure_reading(traces: Path) -> None:
    run_loop(PYTHON, "training_steps", traces)
    rates = []
    for _ in range(ROUNDS):
        before = children_cpu_seconds()
        check = subprocess.run([ANALYZER, "check", "--json", traces], stdout=subprocess.PIPE, text=True)
        seconds = children_cpu_seconds() - before
        if check.returncode:
            sys.exit(f"bench: check did not pass the healthy loop:\n{check.stdout}")
        (process,) = json.loads(check.stdout)["processes"]
        rates.append(process["events"] / seconds)
    print(
        f"\ncheck reads {median(rates) / 1e6:.1f} million events a second ({min(rates) / 1e6:.1f} to "
        f"{max(rates) / 1e6:.1f}; {process['events']:,} events in {process['steps']:,} steps)"
        f"   over {READ_TARGET / 1e6:.0f} million: {verdict(median(rates) > READ_TARGET)}"
    )


def seconds_and_megabytes(command: str, traces: Path) -> tuple[float, float]:
    measured: list[str | Path] = [BUILD / "programs" / "resources", ANALYZER, command, traces]
    rounds = [facts(subprocess.check_output(measured, text=True)) for _ in range(HISTORY_ROUNDS)]
    return median(used["cpu_microseconds"] for used in rounds) / 1e6, max(used["peak_bytes"] for used in rounds) / 1e6


def measure_history(loop: str, traces: Path) -> None:
    events = run_loop(PYTHON, loop, traces)["events"]
    (process,) = json.loads(subprocess.check_output([ANALYZER, "check", "--json", traces]))["processes"]
    if process["events"] < events:
        sys.exit(f"bench: check read {process['events']} of {events} allocation events")
    for command in ("check", "memory"):
        seconds, megabytes = seconds_and_megabytes(command, traces)
        met = seconds < HISTORY_TARGET_SECONDS and megabytes < HISTORY_TARGET_MB
        print(
            f"{command:8}{events:12,} allocation events{seconds:7.2f} s{megabytes:7.1f} MB"
            f"   under {HISTORY_TARGET_SECONDS} s and {HISTORY_TARGET_MB} MB: {verdict(met)}",
            flush=True,
        )


def measure_many_graphs(traces: Path) -> None:
    told = run_loop(PYTHON, "many_graphs", traces)
    check = subprocess.run([ANALYZER, "check", "--json", traces], stdout=subprocess.PIPE, text=True)
    if check.returncode:
        sys.exit(f"bench: check did not pass the healthy server:\n{check.stdout}")
    (process,) = json.loads(check.stdout)["processes"]
    if (process["recordings"], process["launches"]) != (told["graphs"], told["replays"]):
        sys.exit(f"bench: check read {process['recordings']} graphs and {process['launches']} replays, not {told}")
    seconds, megabytes = seconds_and_megabytes("check", traces)
    print(
        f"\ncheck   {told['graphs']:,} live graphs, {told['replays']:,} replays, {told['frees']:,} frees"
        f"{seconds:7.2f} s{megabytes:7.1f} MB"
        f"   under {MANY_GRAPHS_TARGET_SECONDS} s: {verdict(seconds < MANY_GRAPHS_TARGET_SECONDS)}"
    )


def main() -> None:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor[1] if processor else 'unknown processor'}, Python {sys.version.split()[0]}")
    print(f"CPU time per event, median of {ROUNDS} rounds\n")
    print(f"{'':30}{'bare ns':>8}{'added ns':>9}{'range':>14}{'bytes':>8}")
    for case in CASES:
        with tempfile.TemporaryDirectory() as traces:
            measure_case(case, Path(traces))
    with tempfile.TemporaryDirectory() as traces:
        measure_reading(Path(traces))
    print()
    for loop in ("long_history", "short_history"):
        with tempfile.TemporaryDirectory() as traces:
            measure_history(loop, Path(traces))
    with tempfile.TemporaryDirectory() as traces:
        measure_many_graphs(Path(traces))


if __name__ == "__main__":
    main()
