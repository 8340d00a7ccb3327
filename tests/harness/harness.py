"""Runs programs under the real shim, on the stand-in device or a real GPU, and the real analyzer on their traces."""

import json
import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("GRAPHWATCH_TEST_BUILD", ROOT / "build")).resolve()
SHIM = BUILD / "libgraphwatch.so"
ANALYZER = BUILD / "graphwatch"
PROGRAMS = BUILD / "programs"
WORKLOADS = ROOT / "tests" / "workloads"
ON_GPU = os.environ.get("GRAPHWATCH_TEST_GPU") == "1"
SANITIZED = BUILD / ("graphwatch" if ON_GPU else "sanitized/graphwatch")
DEVICE = [] if ON_GPU else [ROOT / "scripts" / "simulate"]
TIMEOUT = 600


def graphwatch(*arguments, **options):
    command = [ANALYZER, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT, **options)


def sanitized(*arguments):
    """The analyzer under the sanitizers. Any exit status but its own, or output that is not UTF-8, fails the test."""
    environment = os.environ | {"ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
    result = subprocess.run(
        [SANITIZED, *map(str, arguments)], capture_output=True, text=True, env=environment, timeout=120
    )
    assert result.returncode in range(4), result.stderr
    return result


def python(workload, *arguments, ranks=None):
    """The command for a workload. On a real GPU, one process plays rank 0 of `ranks`."""
    program = [WORKLOADS / workload, *arguments]
    if not ranks:
        return ["python", *program]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    if ranks > 1 and not ON_GPU:
        return ["torchrun", "--master-addr=127.0.0.1", f"--master-port={port}", f"--nproc-per-node={ranks}", *program]
    # torchrun itself takes seconds to start, so a single process is given its variables directly.
    launch = ["RANK=0", "LOCAL_RANK=0", "WORLD_SIZE=1", "MASTER_ADDR=127.0.0.1", f"MASTER_PORT={port}"]
    return ["env", *launch, *([f"FAKE_WORLD_SIZE={ranks}"] if ranks > 1 else []), "python", *program]


@dataclass
class Check:
    status: int
    text: str
    json: dict

    @property
    def alarms(self):
        return [finding for finding in self.json["findings"] if finding["severity"] in ("error", "warning")]


def check(*arguments):
    text, data = graphwatch("check", *arguments), graphwatch("check", "--json", *arguments)
    assert text.returncode == data.returncode != 2, text.stderr
    return Check(text.returncode, text.stdout, json.loads(data.stdout))


def records(trace, *names):
    """The records of one trace file, as dictionaries; only those of the given kinds, if any are named."""
    dump = graphwatch("dump", "--json", trace)
    assert dump.returncode == 0, dump.stderr
    found = map(json.loads, dump.stdout.splitlines())
    return [record for record in found if not names or record["record"] in names]


@dataclass
class Job:
    status: int
    stdout: str
    stderr: str
    traces: Path

    @property
    def files(self):
        return sorted(self.traces.glob("*.gwt"))

    def check(self, *arguments):
        return check(*arguments, self.traces)

    def records(self, *names):
        (trace,) = self.files
        return records(trace, *names)


def shim_environment(traces, **extra):
    return os.environ | {"LD_PRELOAD": str(SHIM), "GRAPHWATCH_OUTPUT": str(traces)} | extra


def record(traces, command, env=None, status=0):
    """Runs the command on the device under the shim, and asserts its exit status unless that is None."""
    command = list(map(str, [*DEVICE, *command]))
    environment = shim_environment(traces, **(env or {}))
    job = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIMEOUT)
    assert status is None or job.returncode == status, job.stderr[-4000:]
    return Job(job.returncode, job.stdout, job.stderr, Path(traces))


def tagged_line(source, tag):
    """Gives "train.py:60" for the line of the source that ends in the comment @tag."""
    lines = enumerate(Path(source).read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if line.endswith((f"# @{tag}", f"/* @{tag} */")))
    return f"{Path(source).name}:{number}"
