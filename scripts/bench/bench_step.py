"""Measures what the shim adds to an eager training step. docs/benchmarks.md gives the method."""

import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median

from bench import SHIM, TARGET_BYTES_PER_EVENT, estimate, records, run_steps, verdict

ROUNDS = int(os.environ.get("BENCH_ROUNDS", 1000))
PROCESS_PAIRS = int(os.environ.get("BENCH_PAIRS", 6))
STEPS_PER_PROCESS = 100
TARGET_PERCENT = 3
TARGET_SHARE_OF_PEER = 0.25


def place_of_switch() -> int:
    symbol = re.search(r"^(\w+) \w recorder_state\b", subprocess.check_output(["nm", SHIM], text=True), re.MULTILINE)
    if not symbol:
        sys.exit(f"bench: {SHIM} has no symbol recorder_state; it must not be stripped")
    return int(symbol[1], 16)


def events_between_marks(trace: Path, mark: int) -> list[int]:
    """The tensor events of each traced step. The mark's own two are left out."""
    marks, counts = set(), [0]
    for kind, fields in records(trace, "tensor_site", "tensor_alloc"):
        if kind == "tensor_site" and fields["size"] == mark:
            marks.add(fields["id"])
        elif kind == "tensor_alloc" and fields["site"] in marks:
            counts.append(-1)
        elif kind in ("tensor_alloc", "tensor_free"):
            counts[-1] += 1
    return counts


def measure_switched(traces: Path) -> None:
    result = run_steps(traces, f"--rounds={ROUNDS}", f"--switch={place_of_switch()}")
    rounds, events = result["rounds"], result["events"]
    (trace,) = traces.iterdir()
    counts = events_between_marks(trace, result["mark"])
    if counts[1:-1] != [events] * ROUNDS or result["peer_events"] != events:
        sys.exit(
            f"bench: a step has {events} events, the shim saw {set(counts[1:-1])}, the peer {result['peer_events']}"
        )
    print(f"a step takes {median(times['off'] for times in rounds) / 1e6:.1f} ms and makes {events:,} allocator events")
    print(f"each of the {ROUNDS:,} traced steps holds them all\n\n{'% slower':12}{'median':>24}{'mean':>8}")
    slower = {}
    for arm in ("control", "shim", "peer"):
        slower[arm] = estimate([100 * (times[arm] / times["off"] - 1) for times in rounds])
        mean = 100 * (fmean(times[arm] for times in rounds) / fmean(times["off"] for times in rounds) - 1)
        print(f"{arm:12}{f'{slower[arm]:.2f}':>24}{mean:8.2f}")
    shim, peer, size = slower["shim"], slower["peer"], trace.stat().st_size / sum(counts)
    print(
        f"\nthe shim costs {shim.value:.2f}%   {TARGET_PERCENT}%: {verdict(shim.value <= TARGET_PERCENT)}\n"
        f"that is {shim.value / peer.value:.2f} of the peer's cost ({shim.low / peer.high:.2f} to "
        f"{shim.high / peer.low:.2f})   {TARGET_SHARE_OF_PEER}: "
        f"{verdict(shim.value <= TARGET_SHARE_OF_PEER * peer.value)}\n"
        f"{size:.1f} bytes an event, the peer {result['peer_bytes'] / events:.0f}"
        f"   {TARGET_BYTES_PER_EVENT} bytes: {verdict(size <= TARGET_BYTES_PER_EVENT)}",
        flush=True,
    )


def step_of_a_process(traces: Path | None) -> float:
    return float(median(times["off"] for times in run_steps(traces, f"--rounds={STEPS_PER_PROCESS}")["rounds"]))


def measure_processes(traces: Path) -> None:
    shuffler = random.Random(0)
    orders = (shuffler.sample([None, traces], 2) for _ in range(PROCESS_PAIRS))
    pairs = [{arm: step_of_a_process(arm) for arm in order} for order in orders]
    if len(list(traces.iterdir())) != PROCESS_PAIRS:
        sys.exit("bench: a traced process left no trace")
    slower = estimate([100 * (times[traces] / times[None] - 1) for times in pairs])
    print(f"whole processes, against no shim at all: {slower:.1f}% slower, over {PROCESS_PAIRS} pairs")


def main() -> None:
    for measure, wanted in ((measure_switched, ROUNDS), (measure_processes, PROCESS_PAIRS)):
        with tempfile.TemporaryDirectory() as traces:
            if wanted:
                measure(Path(traces))


if __name__ == "__main__":
    main()
