"""Runs programs under the real shim, on the stand-in device or a real GPU, and the real analyzer on their traces."""

import functools
import json
import os
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GRAPHWATCH_TEST_BUILD", ROOT / "build")).resolve()
SHIM = BUILD / "libgraphwatch.so"
ANALYZER = BUILD / "graphwatch"
PROGRAMS = BUILD / "programs"
WORKLOADS = ROOT / "tests" / "workloads"
ON_GPU = os.environ.get("GRAPHWATCH_TEST_GPU") == "1"
SANITIZED = BUILD / ("graphwatch" if ON_GPU else "sanitized/graphwatch")
DEVICE = [] if ON_GPU else [ROOT / "scripts" / "simulate"]
TIMEOUT = 600
READ_AFTER_IMPORT = {"FAKE_WORLD_SIZE", "SIM_LAG", "GRAPHWATCH_MAX_SIZE", "GRAPHWATCH_NAMES", "SIM_MEMORY_MIB"}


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


class Workload(list):
    """A command that also knows its arguments and the variables of each process, so that it can be forked instead."""

    def __init__(self, command, arguments, processes):
        super().__init__(command)
        self.arguments, self.processes = arguments, processes


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def python(workload, *arguments, ranks=None):
    """The command for a workload. On a real GPU, one process plays rank 0 of `ranks`."""
    program = [WORKLOADS / workload, *arguments]
    if not ranks:
        return Workload(["python", *program], program, [{}])
    port, size = free_port(), 1 if ON_GPU else ranks
    shared = {"WORLD_SIZE": size, "LOCAL_WORLD_SIZE": size, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    shared |= {"FAKE_WORLD_SIZE": ranks} if ranks > size else {}
    processes = [shared | {"RANK": rank, "LOCAL_RANK": rank} for rank in range(size)]
    # torchrun itself takes seconds to start, so a single process is given its variables directly.
    launcher = ["env", *(f"{name}={value}" for name, value in processes[0].items()), "python"]
    if size > 1:
        launcher = ["torchrun", "--master-addr=127.0.0.1", f"--master-port={port}", f"--nproc-per-node={size}"]
    return Workload([*launcher, *program], program, processes)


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


@functools.cache
def fork_server():
    """It ends when its input does, which is when this process ends."""
    command = [*DEVICE, "python", Path(__file__).with_name("fork_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=shim_environment(os.devnull), **pipes)


def run_forked(workload, variables):
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder, name) for name in ("stdout", "stderr")]
        processes = [variables | own for own in workload.processes]
        request = {"arguments": workload.arguments, "processes": processes, "outputs": outputs, "seconds": TIMEOUT}
        print(json.dumps(request, default=str), file=fork_server().stdin, flush=True)
        status = int(fork_server().stdout.readline())
        return subprocess.CompletedProcess(workload, status, *map(Path.read_text, outputs))


def record(traces, command, env=None, status=0, fresh=False):
    """Runs the command on the device under the shim, and asserts its exit status unless that is None.

    A workload is forked from a Python that has imported PyTorch, unless it needs a `fresh` one or its own settings.
    """
    env = env or {}
    fresh = fresh or ON_GPU or "SIM_ENVIRONMENT" in os.environ or not env.keys() <= READ_AFTER_IMPORT
    if isinstance(command, Workload) and not fresh:
        job = run_forked(command, env | {"GRAPHWATCH_OUTPUT": traces})
    else:
        command, environment = list(map(str, [*DEVICE, *command])), shim_environment(traces, **env)
        job = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIMEOUT)
    assert status is None or job.returncode == status, job.stderr[-4000:]
    return Job(job.returncode, job.stdout, job.stderr, Path(traces))


def source_of(name):
    """A file of tests/programs, whichever folder it is in."""
    (path,) = ROOT.glob(f"tests/programs/*/{name}")
    return path


def tagged_line(source, tag):
    """Gives "train.py:60" for the line of the source that ends in the comment @tag."""
    lines = enumerate(Path(source).read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if line.endswith((f"# @{tag}", f"/* @{tag} */")))
    return f"{Path(source).name}:{number}"
