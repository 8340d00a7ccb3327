"""usage: bench.py [BUILD [PART...]]

Runs the benchmarks, each of which is a script bench_PART.py, and holds what they share. See docs/benchmarks.md.
"""

import json
import math
import os
import re
import resource
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / (sys.argv[1] if len(sys.argv) > 1 else "build")).resolve()
ANALYZER = BUILD / "graphwatch"
SHIM = BUILD / "libgraphwatch.so"
PARTS = ["calls", "start", "shapes", "names", "check", "ranks", "cap"]
ON_GPU = os.environ.get("GRAPHWATCH_TEST_GPU") == "1"
PYTHON_FRAMES = 40
TARGET_BYTES_PER_EVENT = 8

# Like a model's stack, it has a code object for each frame, and several files. A thread starts with three frames.
FROM_PYTHON = f"""
import ctypes, os, sys, threading
call = getattr(ctypes.CDLL(sys.argv[1]), sys.argv[2])
for depth in range({PYTHON_FRAMES - 3}):
    file = f"/usr/lib/python3/site-packages/some_library/models/layers/module_{{depth // 2}}.py"
    call = eval(compile("lambda: inner()", file, "eval"), {{"inner": call}})
for _ in range(int(os.environ.get("BENCH_THREADS", 1))):
    threading.Thread(target=call).start()
"""
NATIVE = [str(BUILD / "programs" / "host")]
PYTHON = [sys.executable, "-c", FROM_PYTHON]


class Estimate(NamedTuple):
    """A median, and its 95% confidence interval."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


def estimate(samples: Sequence[float]) -> Estimate:
    """The interval comes from the order of the samples, so it assumes nothing about their distribution."""
    ordered = sorted(samples)
    outside = max(0, round(len(ordered) / 2 - 0.98 * math.sqrt(len(ordered))) - 1)
    return Estimate(median(ordered), ordered[outside], ordered[-1 - outside])


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def facts(output: str) -> dict[str, int]:
    return {name: int(value) for name, value in re.findall(r"^(\w+)=(\d+)$", output, re.MULTILINE)}


def environment(traces: Path | None) -> dict[str, str]:
    shim = {"LD_PRELOAD": str(SHIM), "GRAPHWATCH_OUTPUT": str(traces)} if traces else {}
    return os.environ | ({} if ON_GPU else {"LD_LIBRARY_PATH": str(ROOT / "build" / "device")}) | shim


def run_loop(host: list[str], loop: str, traces: Path | None) -> dict[str, int]:
    command = [*host, str(BUILD / "programs" / "libbench.so"), loop]
    return facts(subprocess.check_output(command, env=environment(traces), text=True))


def shape_command(*arguments: str) -> list[str]:
    python = ["python"] if ON_GPU else [f"{ROOT}/scripts/simulate", "python"]
    return [*python, f"{ROOT}/tests/workloads/job_shapes.py", *arguments]


def records(trace: Path, *parsed: str) -> Iterator[tuple[str, Any]]:
    """The kind of each record, with its fields if the kind is among `parsed`."""
    with subprocess.Popen([ANALYZER, "dump", "--json", trace], stdout=subprocess.PIPE, text=True) as dump:
        for line in dump.stdout or ():
            kind = line.split('"', 4)[3]
            yield kind, json.loads(line) if kind in parsed else None
    if dump.returncode:
        sys.exit(f"bench: {trace} cannot be read")


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    scripts = {part: Path(__file__).with_name(f"bench_{part}.py") for part in PARTS}
    chosen = sys.argv[2:] or list(scripts)
    if unknown := [part for part in chosen if part not in scripts]:
        sys.exit(f"bench: there is no part {unknown[0]}; the parts are {', '.join(scripts)}")
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{processor[1] if processor else 'unknown processor'}, {len(os.sched_getaffinity(0))} cores, "
        f"load {os.getloadavg()[0]:.1f}, Python {sys.version.split()[0]}. All times are CPU time."
    )
    failed = []
    for part in chosen:
        print(f"\n== {part}", flush=True)
        if subprocess.call([sys.executable, scripts[part], BUILD]):
            failed.append(part)
    if failed:
        sys.exit(f"bench: could not measure: {', '.join(failed)}")


if __name__ == "__main__":
    main()
