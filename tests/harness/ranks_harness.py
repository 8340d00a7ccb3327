"""Starts the ranks of a job one by one, so that a test can watch them hang and kill them."""

import contextlib
import importlib.util
import json
import re
import subprocess
import time

from harness import (
    DEVICE,
    ON_GPU,
    PROGRAMS,
    TIMEOUT,
    WORKLOADS,
    check,
    free_port,
    graphwatch,
    python,
    record,
    shim_environment,
)
from shim_harness import environment

# So that a hang shows within a second or so.
IMPATIENT = ["--stall-after", "1s", "--allow-no-graphs"]


def sharing_one_gpu(rank, variables):
    """NCCL refuses two ranks on one GPU unless it takes them to be on different hosts. They then talk over loopback."""
    (folder,) = importlib.util.find_spec("nvidia.nccl").submodule_search_locations
    libraries = f"{folder}/lib:{variables.get('LD_LIBRARY_PATH', '')}"
    network = {"NCCL_HOSTID": f"host-{rank}", "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}
    return variables | network | {"LD_LIBRARY_PATH": libraries, "LOCAL_RANK": "0"}


class Ranks(contextlib.AbstractContextManager):
    """`run` is a scenario of ranks.c or a workload, with its arguments.

    A variable may be a function of the rank, or None to leave it out.
    """

    def __init__(self, traces, run, size, program="ranks", **variables):
        self.traces, self.run, self.size, self.program = traces, run, size, program
        traces.mkdir(exist_ok=True)
        meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "ID_FILE": traces / f"id-{time.time_ns()}"}
        self.variables = {"WORLD_SIZE": size} | meeting | variables
        self.processes = [self.start(rank) for rank in range(size)]

    def start(self, rank, run=None):
        first, *rest = (run or self.run).split()
        given = {"RANK": rank, "LOCAL_RANK": rank} | self.variables
        extra = {
            name: str(value(rank) if callable(value) else value) for name, value in given.items() if value is not None
        }
        if first.endswith(".py"):
            command, variables = [*DEVICE, "python", WORKLOADS / first, *rest], shim_environment(self.traces, **extra)
        else:
            command, variables = [PROGRAMS / self.program, first, *rest], environment(self.traces, **extra)
        variables = sharing_one_gpu(rank, variables) if ON_GPU else variables
        return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE)

    def wait(self):
        return [process.wait(TIMEOUT) for process in self.processes]

    def wait_until(self, is_there, *options):
        """Reads the traces again and again, until what `check` prints is as wanted."""
        deadline = time.monotonic() + (60 if ON_GPU else TIMEOUT / 4)
        while not is_there(text := graphwatch("check", *options, self.traces).stdout):
            assert time.monotonic() < deadline, text
            for process in self.processes:
                process.poll()
            time.sleep(0.2)

    def wait_until_still(self):
        """Waits until no rank makes any more calls."""
        before = None
        while (now := [rank["collectives"] for rank in check(self.traces).json["processes"]]) != before:
            before = now
            time.sleep(0.2)

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
        for process in self.processes:
            process.communicate()


def run_to_end(traces, run, size, **variables):
    if run.split()[0].endswith(".py") and not ON_GPU and not variables:
        return record(traces, python(*run.split(), ranks=size)).traces
    with Ranks(traces, run, size, **variables) as ranks:
        assert ranks.wait() == [0] * size
    return traces


def without_parting(output):
    """The step at which ranks parted takes the traces, so summaries do not give it."""
    if not output.startswith("{"):
        return re.sub(r"^  step: .*\n|^  cause: the ranks fell out.*\n(   .*\n)*", "", output, flags=re.MULTILINE)
    verdict = json.loads(output)
    for finding in verdict.get("findings", []):
        finding.pop("parted_in_step", None)
        finding["details"] = [detail for detail in finding["details"] if detail["label"] != "step"]
    return verdict
