"""Measures what the shim adds to a process that never uses CUDA. docs/benchmarks.md gives the method."""

import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from bench import children_cpu_seconds, environment, estimate, verdict

ROUNDS = 100
TARGET_MS = 5
COMMANDS = {"true": [str(shutil.which("true"))], "python -c pass": [sys.executable, "-c", "pass"]}


def milliseconds(command: list[str], traces: Path | None) -> float:
    before = children_cpu_seconds()
    subprocess.run(command, env=environment(traces), check=True)
    return (children_cpu_seconds() - before) * 1000


def main() -> None:
    shuffler = random.Random(0)
    with tempfile.TemporaryDirectory() as folder:
        traces = Path(folder)
        for title, command in COMMANDS.items():
            orders = (shuffler.sample([None, traces], 2) for _ in range(ROUNDS))
            rounds = [{arm: milliseconds(command, arm) for arm in order} for order in orders]
            added = estimate([times[traces] - times[None] for times in rounds])
            print(
                f"{title:16}bare {median(times[None] for times in rounds):6.2f} ms, added {added:.2f}"
                f"   {TARGET_MS} ms: {verdict(added.value < TARGET_MS)}"
            )
        if any(traces.iterdir()):
            sys.exit("bench: a process that never used CUDA left a trace")


if __name__ == "__main__":
    main()
