"""Measures how fast the analyzer reads, and how that scales. docs/benchmarks.md gives the method."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

from bench import ANALYZER, BUILD, PYTHON, children_cpu_seconds, environment, facts, run_loop, shape_command, verdict

ROUNDS, RATE_ROUNDS = 5, 40
PYTORCH_STEPS = 3500
CHECK = ["check", "--allow-no-graphs"]
TARGET_RATE = 20e6
TARGET_SCALING = 11
HISTORY_TARGET_SECONDS = 3
HISTORY_TARGET_MB = 300
MANY_GRAPHS_TARGET_SECONDS = 5
LEAKING_LINES, TARGET_LEAK_SCALING = 40_000, 20
# Each line that follows it reports a tensor that is never freed.
LEAKING_START = """import ctypes, sys
from ctypes import byref, c_int64, c_void_p
cuda, context, graph, executable = ctypes.CDLL("libcuda.so.1"), c_void_p(), c_void_p(), c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuGraphCreate(byref(graph), 0), cuda.cuGraphInstantiateWithFlags(byref(executable), graph, c_int64(0))
cuda.cuMemAlloc_v2(byref(c_void_p()), 512)
ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
report = getattr(ctypes.CDLL(None), "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE")
totals = iter(range(4096, 1 << 60, 4096))
LEAK = "lambda: report(c_int64(held := next(totals)), c_int64(4096), c_int64(held), c_int64(held), 1)"
leak = eval(compile(LEAK, "/usr/lib/python3/site-packages/torch/tensor.py", "eval"))
for step in range(40):
    cuda.cuGraphLaunch(executable, None)
"""


def checked_process(traces: Path) -> Any:
    check = subprocess.run([ANALYZER, *CHECK, "--json", traces], stdout=subprocess.PIPE, text=True)
    if check.returncode:
        sys.exit(f"bench: check did not pass a healthy job:\n{check.stdout}")
    (process,) = json.loads(check.stdout)["processes"]
    return process


def seconds_and_megabytes(command: list[str], traces: Path) -> tuple[float, float]:
    measured: list[str | Path] = [BUILD / "programs" / "resources", ANALYZER, *command, traces]
    used = facts(subprocess.check_output(measured, text=True))
    return used["cpu_microseconds"] / 1e6, used["peak_bytes"] / 1e6


def report_rate(title: str, traces: Path) -> None:
    """The work is the same each time, so the quickest run is the one that the machine disturbed least."""
    process = checked_process(traces)
    rates = [process["events"] / seconds_and_megabytes(CHECK, traces)[0] for _ in range(RATE_ROUNDS)]
    print(
        f"check reads {max(rates) / 1e6:.1f} million events a second of {title} (median {median(rates) / 1e6:.1f}; "
        f"{process['events']:,} events in {process['steps']:,} steps)"
        f"   {TARGET_RATE / 1e6:.0f} million: {verdict(max(rates) >= TARGET_RATE)}"
    )


def measure_rate(traces: Path) -> None:
    run_loop(PYTHON, "training_steps", traces)
    report_rate("a plain loop", traces)


def measure_rate_of_pytorch(traces: Path) -> None:
    subprocess.check_output(shape_command("eager", f"--steps={PYTORCH_STEPS}"), env=environment(traces))
    report_rate("a transformer", traces)


def measure_histories(folder: Path) -> None:
    short, long = folder / "short_history", folder / "long_history"
    for traces in (short, long):
        events, read = run_loop(PYTHON, traces.name, traces)["events"], checked_process(traces)["events"]
        if read < events:
            sys.exit(f"bench: check read {read} of {events} allocation events")
    for command in (CHECK, ["memory"]):
        pairs = [(seconds_and_megabytes(command, short), seconds_and_megabytes(command, long)) for _ in range(ROUNDS)]
        ratios = [longer[0] / shorter[0] for shorter, longer in pairs]
        seconds, megabytes = median(longer[0] for _, longer in pairs), max(longer[1] for _, longer in pairs)
        met = seconds < HISTORY_TARGET_SECONDS and megabytes < HISTORY_TARGET_MB
        print(
            f"{command[0]:7}{events:,} allocation events{seconds:6.2f} s{megabytes:6.1f} MB"
            f"   {HISTORY_TARGET_SECONDS} s and {HISTORY_TARGET_MB} MB: {verdict(met)}\n"
            f"{'':7}{median(ratios):.1f} times the time of a tenth of them ({min(ratios):.1f} to {max(ratios):.1f})"
            f"   {TARGET_SCALING} times: {verdict(median(ratios) <= TARGET_SCALING)}"
        )


def measure_many_graphs(traces: Path) -> None:
    told = run_loop(PYTHON, "many_graphs", traces)
    process = checked_process(traces)
    if (process["recordings"], process["launches"]) != (told["graphs"], told["replays"]):
        sys.exit(f"bench: check read {process['recordings']} graphs and {process['launches']} replays, not {told}")
    seconds, megabytes = sorted(seconds_and_megabytes(CHECK, traces) for _ in range(ROUNDS))[ROUNDS // 2]
    print(
        f"check  {told['graphs']:,} live graphs, {told['replays']:,} replays, {told['frees']:,} frees"
        f"{seconds:6.2f} s{megabytes:6.1f} MB"
        f"   {MANY_GRAPHS_TARGET_SECONDS} s: {verdict(seconds < MANY_GRAPHS_TARGET_SECONDS)}"
    )


def measure_leaking_lines(folder: Path) -> None:
    seconds = []
    for lines in (LEAKING_LINES // 10, LEAKING_LINES):
        traces, program = folder / str(lines), folder / "leaking.py"
        program.write_text(LEAKING_START + "    leak()\n" * lines)
        subprocess.run([sys.executable, program, BUILD / "programs" / "libc10.so"], env=environment(traces), check=True)
        if b"error[memory-growth]" not in subprocess.run([ANALYZER, *CHECK, traces], stdout=subprocess.PIPE).stdout:
            sys.exit("bench: check did not find the leak")
        seconds.append(min(cpu_seconds_of_check(traces) for _ in range(ROUNDS)))
    ratio = seconds[1] / seconds[0]
    print(
        f"check  {LEAKING_LINES:,} lines that leak{seconds[1]:6.2f} s, {ratio:.1f} times the time of a tenth of them"
        f"   {TARGET_LEAK_SCALING} times: {verdict(ratio <= TARGET_LEAK_SCALING)}"
    )


def cpu_seconds_of_check(traces: Path) -> float:
    before = children_cpu_seconds()
    subprocess.run([ANALYZER, *CHECK, traces], stdout=subprocess.DEVNULL)
    return children_cpu_seconds() - before


def main() -> None:
    for measure in (
        measure_rate,
        measure_rate_of_pytorch,
        measure_histories,
        measure_many_graphs,
        measure_leaking_lines,
    ):
        with tempfile.TemporaryDirectory() as traces:
            measure(Path(traces))


if __name__ == "__main__":
    main()
