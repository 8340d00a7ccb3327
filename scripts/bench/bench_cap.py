"""Puts a billion events, and a loop of 100,000 recordings, through a small size cap."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from bench import ANALYZER, BUILD, environment, facts, verdict

CAP_MIB, TARGET_SHIM_MIB, EVENTS_PER_STEP = 16, 64, 101
MIB = 1 << 20
RUNS = [
    ("a stale address, allocated half-way", "free_middle_aged", 10_000_000, "stale-address", 2),
    ("a loop that keeps its recordings", "rerecord", 100_000, "unbounded-rerecord", 100_000),
]


def peak_resident(scenario: str, steps: int, traces: Path | None) -> int:
    variables = environment(traces) | {"GRAPHWATCH_MAX_SIZE": f"{CAP_MIB}MiB"}
    command: list[str | Path] = [BUILD / "programs" / "longrun", str(steps), scenario]
    output = subprocess.run(command, env=variables, capture_output=True, text=True, check=True).stdout
    return facts(output)["peak_resident_bytes"]


def measure(title: str, scenario: str, steps: int, rule: str, recordings: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        shim = (peak_resident(scenario, steps, Path(folder)) - peak_resident(scenario, steps, None)) / MIB
        (size,) = (trace.stat().st_size / MIB for trace in Path(folder).iterdir())
        result = json.loads(subprocess.run([ANALYZER, "check", "--json", folder], stdout=subprocess.PIPE).stdout)
    (process,), found = result["processes"], [finding["rule"] for finding in result["findings"]]
    if (found, process["launches"], process["recordings"]) != ([rule], steps, recordings):
        sys.exit(f"bench: {title}: check found {found} in {process}")
    print(
        f"{title}: {steps * EVENTS_PER_STEP:,} events, {process['steps']:,} of {steps:,} steps estimated\n"
        f"  trace {size:.1f} MiB, shim {shim:.1f} MiB   within {CAP_MIB} and {TARGET_SHIM_MIB} MiB:"
        f" {verdict(size <= CAP_MIB and shim < TARGET_SHIM_MIB)}",
        flush=True,
    )


if __name__ == "__main__":
    for run in RUNS:
        measure(*run)
