"""Measures what the shim adds to each shape of job, against no shim. docs/benchmarks.md gives the method.

BENCH_SHAPES names some of them, and BENCH_SETS is how many fresh sets of processes each gets.
"""

import json
import math
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median, stdev
from typing import NamedTuple

from bench import ANALYZER, ON_GPU, ROOT, TARGET_BYTES_PER_EVENT, Estimate, environment, facts, shape_command, verdict

SETS = int(os.environ.get("BENCH_SETS", 8))
ROUNDS, TURN_NANOSECONDS = 100, 10_000_000
START_UP_SETS, START_UP_PERCENT, START_UP_CAPTURES = 3, 5, 5000
CORE = {max(os.sched_getaffinity(0))}
SETS_AT_ONCE = max(1, len(os.sched_getaffinity(0)) // 4)  # they start together, and then play one after the other
LOCAL_ONLY = {
    "HF_HUB_OFFLINE": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
VLLM = {"VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_USE_FLASHINFER_SAMPLER": "0", "SIM_MEMORY_MIB": "8192"}


class Shape(NamedTuple):
    program: str
    target_percent: int
    variables: dict[str, str]
    packages: str | None = None
    has_peer: bool = True


SHAPES = {
    "eager": Shape("eager", 3, {}),
    "cudaMallocAsync": Shape("eager", 3, {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}, has_peer=False),
    "piecewise": Shape("piecewise", 3, {}),
    "collectives": Shape("collectives", 3, {"SIM_NCCL_ALONE": "1"}),
    "threads": Shape("threads", 3, {}),
    "trainer": Shape("trainer", 1, {}, "training"),
    "vllm": Shape("vllm", 1, VLLM, "serving"),
}
START_UP = Shape("start_up", START_UP_PERCENT, VLLM, "serving")


def variables_of(shape: Shape, traces: Path | None, seed: int) -> dict[str, str]:
    variables = environment(traces) | LOCAL_ONLY | shape.variables | {"PYTHONHASHSEED": str(seed), "SIM_DEVICES": "1"}
    if shape.packages and not ON_GPU:
        components = Path(
            subprocess.check_output([ROOT / "scripts/setup-components", shape.packages], text=True).strip()
        )
        variables["PYTHONPATH"] = str(components / shape.packages / "site-packages")
        variables["VLLM_CACHE_ROOT"] = str(components.parent / "vllm")
    return variables


def pin(pid: int) -> None:
    for thread in Path(f"/proc/{pid}/task").iterdir():
        os.sched_setaffinity(int(thread.name), CORE)


class Player:
    """A live process, which runs steps when it is told to."""

    def __init__(self, shape: Shape, arm: str, folder: Path, seed: int) -> None:
        (its_orders, orders), (answers, its_answers) = os.pipe(), os.pipe()
        self.log = folder / f"{arm}.log"
        command = shape_command(shape.program, f"--turns={its_orders},{its_answers}", *["--peer"] * (arm == "peer"))
        variables = variables_of(shape, folder / "traces" if arm == "shim" else None, seed)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, env=variables, cwd=folder, pass_fds=(its_orders, its_answers), stdout=log, stderr=log
            )
        os.close(its_orders)
        os.close(its_answers)
        self.orders, self.answers = os.fdopen(orders, "w", buffering=1), os.fdopen(answers)

    def answer(self) -> int:
        return int(self.answers.readline() or sys.exit(f"bench: a job has ended:\n{self.log.read_text()[-2000:]}"))

    def turn(self, steps: int) -> int:
        print(steps, file=self.orders)
        return self.answer()


def process_in(traces: Path) -> dict[str, int]:
    result = subprocess.run([ANALYZER, "check", "--json", traces], capture_output=True, text=True)
    (process,) = json.loads(result.stdout)["processes"]
    return dict(process) | {"bytes": sum(trace.stat().st_size for trace in traces.iterdir())}


def start_sets(shape: Shape, folders: dict[int, Path]) -> dict[int, dict[str, Player]]:
    """Returns when every player has warmed up and is idle."""
    arms, sets = ["bare", "control", "shim", *["peer"] * shape.has_peer], {}
    for seed, folder in folders.items():
        folder.mkdir()
        sets[seed] = {arm: Player(shape, arm, folder, seed) for arm in random.Random(seed).sample(arms, len(arms))}
    for player in (player for players in sets.values() for player in players.values()):
        player.answer()
        pin(player.process.pid)
    return sets


def play_set(shape: Shape, players: dict[str, Player], folder: Path, seed: int) -> dict[str, float]:
    """Each arm's percentage over the bare process, the bare step's time, and the trace's size."""
    shuffler, arms = random.Random(seed), list(players)
    steps = max(1, round(5 * TURN_NANOSECONDS / min([player.turn(5) for player in players.values()])))
    rounds = [{arm: players[arm].turn(steps) for arm in shuffler.sample(arms, len(arms))} for _ in range(ROUNDS)]
    for player in players.values():
        player.orders.close()
    for player in players.values():
        player.process.wait()
    process = process_in(folder / "traces")
    work = process["eager_kernels"] + process["launches"] + process["collectives"]
    if min(work, process["events"]) < ROUNDS * steps:
        sys.exit(f"bench: the trace of {shape.program} lacks its work")
    result = {arm: median(100 * (times[arm] / times["bare"] - 1) for times in rounds) for arm in arms}
    result["sum"] = 100 * (sum(times["shim"] for times in rounds) / sum(times["bare"] for times in rounds) - 1)
    return result | {
        "step": median(times["bare"] for times in rounds) / steps,
        "size": process["bytes"] / process["events"],
    }


def mean_of(samples: list[float]) -> Estimate:
    """With Student's 95% interval, whose factor is given by the first terms of its series."""
    freedom, mean = len(samples) - 1, fmean(samples)
    half = (1.96 + 2.37 / freedom + 2.82 / freedom**2 + 2.56 / freedom**3) * stdev(samples) / math.sqrt(len(samples))
    return Estimate(mean, mean - half, mean + half)


def measure(name: str, shape: Shape) -> None:
    sets = []
    for first in range(0, SETS, SETS_AT_ONCE):
        with tempfile.TemporaryDirectory() as root:
            folders = {seed: Path(root, str(seed)) for seed in range(SETS)[first : first + SETS_AT_ONCE]}
            started = start_sets(shape, folders)
            sets += [play_set(shape, started[seed], folder, seed) for seed, folder in folders.items()]
    of = {key: mean_of([one[key] for one in sets]) for key in sets[0]}
    shim, control, peer = (f"{of[arm]:.1f}" if arm in of else "-" for arm in ("shim", "control", "peer"))
    print(
        f"{name:16}{of['step'].value / 1e6:6.2f} ms{shim:>22}{of['sum'].value:8.1f}"
        f"{control:>22}{peer:>22}{of['size'].value:7.1f}"
        f"   {shape.target_percent}%: {verdict(of['shim'].value <= shape.target_percent)}",
        flush=True,
    )


def start_together(arms: list[str], folder: Path, seed: int) -> dict[str, int]:
    """They share one core, so whatever slows it slows them all."""
    jobs = {}
    for arm in arms:
        variables = variables_of(START_UP, folder / "traces" if arm == "shim" else None, seed)
        command = ["taskset", "--cpu-list", str(*CORE), *shape_command(START_UP.program)]
        with (folder / arm).open("w") as log:
            jobs[arm] = subprocess.Popen(command, env=variables, cwd=folder, stdout=log, stderr=log)
    for arm, job in jobs.items():
        if job.wait():
            sys.exit(f"bench: the server did not start:\n{(folder / arm).read_text()[-2000:]}")
    told = {arm: facts((folder / arm).read_text()) for arm in arms}
    return {arm: told[arm]["nanoseconds"] for arm in arms} | {f"{arm} KiB": told[arm]["resident_kib"] for arm in arms}


def measure_start_up() -> None:
    sets = []
    for seed in range(1 + START_UP_SETS):  # the first fills the compiler's caches
        with tempfile.TemporaryDirectory() as folder:
            sets.append(start_together(["bare", "control", "shim"] if seed else ["shim"], Path(folder), seed))
            if (captures := process_in(Path(folder, "traces"))["recordings"]) < START_UP_CAPTURES:
                sys.exit(f"bench: the server made only {captures} recordings")
    shim, control = (mean_of([100 * (one[arm] / one["bare"] - 1) for one in sets[1:]]) for arm in ("shim", "control"))
    print(
        f"vLLM's start-up of {fmean(one['bare'] for one in sets[1:]) / 1e9:.0f} s and {captures:,} captures: "
        f"{shim:.1f}% longer, the control {control:.1f}%"
        f"   {START_UP_PERCENT}%: {verdict(shim.value <= START_UP_PERCENT)}\n"
        f"the shim adds {fmean(one['shim KiB'] - one['bare KiB'] for one in sets[1:]) / 1024:.0f} MiB to its peak"
    )


def main() -> None:
    chosen = re.findall(r"[\w-]+", os.environ.get("BENCH_SHAPES", "")) or [*SHAPES, "start-up"]
    if SETS < 2 or not set(chosen) <= {*SHAPES, "start-up"}:
        sys.exit(f"bench: BENCH_SETS must be at least 2, and BENCH_SHAPES among {', '.join(SHAPES)} and start-up")
    print(f"% slower than no shim, over {SETS} sets. A trace may take {TARGET_BYTES_PER_EVENT} bytes an event.")
    print(f"{'':16}{'a step':>9}{'shim':>22}{'in sum':>8}{'control':>22}{'peer':>22}{'bytes':>7}")
    for name in chosen:
        if name in SHAPES:
            measure(name, SHAPES[name])
        else:
            measure_start_up()


if __name__ == "__main__":
    main()
