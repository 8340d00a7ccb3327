"""What the shim's tests add to the harness: programs that need only a driver, and a closer reading of traces."""

import importlib.util
import os
import subprocess
from pathlib import Path

import harness
from harness import ON_GPU, PROGRAMS, ROOT, TIMEOUT, Job

STAND_IN = ROOT / "build" / "device"
NOT_INHERITED = ("RANK", "WORLD_SIZE", "OMPI_", "PMI_", "SLURM_", "GRAPHWATCH_", "LD_PRELOAD")

# The enumerations of include/trace_format.h.
PLAIN, MANAGED, STREAM_ORDERED, PINNED_HOST, RESERVATION, PHYSICAL, MAPPING, IMPORTED, GRAPH, PHYSICAL_HOST = range(10)
KERNEL, COPY, MEMSET, HOST, CHILD = range(5)


def environment(traces, **extra):
    """Offers the driver alone, with none of the stand-in's preloads. The shim is left out if `traces` is None."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith(NOT_INHERITED)}
    if not ON_GPU:
        variables["LD_LIBRARY_PATH"] = str(STAND_IN)
    if traces is not None:
        variables |= {"LD_PRELOAD": str(harness.SHIM), "GRAPHWATCH_OUTPUT": str(traces)}
    return variables | {name: str(value) for name, value in extra.items()}


def run(traces, program, *arguments, status=0, cwd=None, **extra):
    """Runs a program of tests/programs, or one given by its absolute path."""
    command = [PROGRAMS / program, *arguments]
    options = {"capture_output": True, "text": True, "timeout": TIMEOUT, "cwd": cwd}
    job = subprocess.run(command, env=environment(traces, **extra), **options)
    assert status is None or job.returncode == status, job.stderr[-4000:]
    return Job(job.returncode, job.stdout, job.stderr, traces and Path(traces))


def real_driver(components, major):
    return {"LD_LIBRARY_PATH": components / f"driver-{major}" / "cuda-compat", "CUDA_VISIBLE_DEVICES": ""}


def runtime_of_pytorch():
    folders = importlib.util.find_spec("nvidia").submodule_search_locations
    return next(library for folder in folders for library in Path(folder).glob("*/lib/libcudart.so.*"))


def facts(job):
    """The name=number lines that the program printed."""
    return {name: int(value) for name, value in (line.split("=") for line in job.stdout.splitlines())}


class Trace:
    """The records of a job's only trace, or of the one that the process `pid` wrote."""

    def __init__(self, job, pid=None):
        traces = map(harness.records, job.files)
        ((self.header, *self.records),) = (records for records in traces if pid in (None, records[0]["pid"]))
        self.frames = {frame["id"]: frame for frame in self.of("python_frame", "native_frame")}
        self.sites = {site["id"]: site for site in self.of("tensor_site")}
        self.properties = dict(self.fields("property", "key", "value"))

    def of(self, *names):
        return [record for record in self.records if record["record"] in names]

    def fields(self, name, *fields):
        """A value, or a tuple of them, from each record of the kind. Addresses and handles become numbers."""
        rows = [tuple(number_if_hex(record[field]) for field in fields) for record in self.of(name)]
        return rows if len(fields) > 1 else [value for (value,) in rows]

    def stack(self, frame_id):
        """The frames, innermost first."""
        frames = []
        while frame_id:
            frames.append(self.frames[frame_id])
            frame_id = frames[-1]["caller"]
        return frames

    def python_stack(self, frame_id):
        frames = (frame for frame in self.stack(frame_id) if frame["record"] == "python_frame")
        return [[frame["file"], frame["function"], frame["line"]] for frame in frames]


def number_if_hex(value):
    return int(value, 16) if isinstance(value, str) and value.startswith("0x") else value
