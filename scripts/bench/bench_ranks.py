"""Times `check` on a job of 1,024 ranks, one of them at fault, and on one a tenth as large."""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench import ANALYZER, BUILD, environment, facts, verdict

RANKS, EVENTS, ROUNDS = 1024, 100_000, 3
TARGET_SECONDS, TARGET_MB, TARGET_GROWTH, LINES_OF_A_SCREEN = 20, 1000, 12, 30


def record(traces: Path, size: int) -> None:
    def record_rank(rank: int) -> None:
        variables = environment(traces) | {"RANK": str(rank), "WORLD_SIZE": str(size), "SIM_NCCL_ALONE": "1"}
        subprocess.check_call([BUILD / "programs" / "one_of_many", str(EVENTS), str(size // 3)], env=variables)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(record_rank, range(size)))


def verify(traces: Path, size: int) -> None:
    result = json.loads(subprocess.run([ANALYZER, "check", "--json", traces], stdout=subprocess.PIPE).stdout)
    found = [(finding["rule"], finding.get("guilty_rank")) for finding in result["findings"]]
    fewest = min(process["events"] for process in result["processes"])
    if found != [("collective-mismatch", size // 3)] or len(result["processes"]) != size or fewest < EVENTS:
        sys.exit(f"bench: check found {found} in {len(result['processes'])} ranks of at least {fewest} events")
    if len(result["findings"][0]["details"]) > LINES_OF_A_SCREEN:
        sys.exit("bench: the finding does not fit a screen")


def measure(size: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder), size)
        verify(Path(folder), size)
        rounds = []
        for _ in range(ROUNDS):
            began = time.monotonic()
            output = subprocess.run([BUILD / "programs" / "resources", ANALYZER, "check", folder], capture_output=True)
            rounds.append((facts(output.stdout.decode()), time.monotonic() - began))
    cpu = min(used["cpu_microseconds"] for used, _ in rounds) / 1e6
    wall, megabytes = min(seconds for _, seconds in rounds), max(used["peak_bytes"] for used, _ in rounds) / 1e6
    met = verdict(wall < TARGET_SECONDS and megabytes < TARGET_MB)
    print(
        f"{size:5,} ranks of {EVENTS:,} events: {wall:5.1f} s by the clock, {cpu:5.1f} s of CPU, {megabytes:4.0f} MB"
        f"   under {TARGET_SECONDS} s and {TARGET_MB} MB: {met}",
        flush=True,
    )
    return cpu


def main() -> None:
    few = measure(RANKS // 10)
    growth = measure(RANKS) / few
    met = verdict(growth <= TARGET_GROWTH)
    print(f"ten times the ranks take {growth:.1f} times the CPU   at most {TARGET_GROWTH}: {met}")


if __name__ == "__main__":
    main()
