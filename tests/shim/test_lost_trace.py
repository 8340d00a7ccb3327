"""Nothing that is done to a live trace harms the job, and the job's own use of SIGBUS is as it was."""

import random
import re
import signal
import sys

import pytest
from harness import graphwatch
from shim_harness import facts, run

RESULT = 42
CUT = "the file was cut short or overwritten, or its file system failed"
GONE = "the file was moved, deleted or replaced"


def assert_survives(folder, reason, *scenarios, **settings):
    job = run(folder, "stress", *scenarios, **settings)
    assert facts(job)["result"] == RESULT
    (line,) = job.stderr.splitlines()
    assert line.startswith("graphwatch: recording stopped, and the job runs on") and line.endswith(reason)
    return job


@pytest.mark.parametrize("then", [(), ("work_long",), ("work_in_threads",)], ids=["exit", "work", "threads"])
@pytest.mark.parametrize(
    "habit", [(), ("block_all_signals",), ("handle_bus_errors",)], ids=["plain", "blocks", "handles"]
)
@pytest.mark.parametrize(
    ("damage", "reason"),
    [("empty_trace", CUT), ("shorten_trace", CUT), ("overwrite_trace", CUT), ("delete_trace", GONE)],
    ids=["emptied", "shortened", "overwritten", "deleted"],
)
def test_a_trace_that_is_damaged_while_the_job_runs(tmp_path, damage, reason, habit, then):
    assert_survives(tmp_path, reason, "work", "work_long", *habit, damage, *then)


@pytest.mark.parametrize("habit", ["block_all_signals", "handle_bus_errors"])
def test_habits_from_before_the_trace_began(tmp_path, habit):
    job = assert_survives(tmp_path, CUT, habit, "work", "empty_trace", "work_long")
    assert [file.stat().st_size for file in job.files] == [0]


def test_what_is_left_of_a_shortened_trace_is_no_pass(tmp_path):
    job = assert_survives(tmp_path, CUT, "work", "work_long", "shorten_trace", "work_long")
    result = graphwatch("check", job.traces)
    assert result.returncode == 3 and "cut" in result.stdout


@pytest.mark.slow
def test_a_trace_that_is_emptied_at_random_moments(tmp_path):
    moments, told = random.Random(0), 0
    for attempt in range(100):
        scenarios = ("work", "empty_trace_in_background", "work_in_threads", "work_long")
        job = run(tmp_path / str(attempt), "stress", *scenarios, DELAY_US=moments.randrange(5000))
        assert facts(job)["result"] == RESULT and len(job.stderr.splitlines()) <= 1
        told += CUT in job.stderr
    assert told > 50


HABITS = [
    "work show fault",
    "work send_to_process",
    "work ignore show send_to_process show fault",
    "ignore work show send_to_thread show",
    "handle_in_detail work show fault send_to_process send_to_thread show",
    "work handle_in_detail show fault work fault show",
    "work handle_simply show fault handle_simply send_to_thread",
    "work handle_once show fault show fault",
    "handle_and_pass_on work fault",
    "handle_simply work handle_and_pass_on show fault show",
    "work handle_in_detail block work send_to_process work show unblock show",
    "handle_in_detail block send_to_thread work show unblock show",
    "work handle_simply block work fault",
    "work fault_in_child handle_simply fault_in_child show",
]


@pytest.mark.standin  # the real driver's threads would take a signal that this one blocks
@pytest.mark.parametrize("scenarios", HABITS)
@pytest.mark.parametrize("watched", [signal.SIGBUS, signal.SIGINT], ids=["SIGBUS", "SIGINT"])
def test_the_job_sees_of_a_signal_what_it_saw_without_the_shim(tmp_path, watched, scenarios):
    words = ("use_sigint " + scenarios if watched == signal.SIGINT else scenarios).split()
    bare, traced = (run(traces, "signals", *words, status=None) for traces in (None, tmp_path))
    assert bare.status in (0, -watched) and traced.files
    assert (traced.status, traced.stdout, traced.stderr) == (bare.status, bare.stdout, bare.stderr)


PYTHON_JOB = """
import ctypes, faulthandler, glob, mmap, os, resource, signal, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
cuda, context, memory = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
if sys.argv[1] == "before":
    faulthandler.enable()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
faulthandler.enable()
for trace in glob.glob(os.environ.get("GRAPHWATCH_OUTPUT", "/nowhere") + "/*.gwt"):
    os.truncate(trace, 0)
print(cuda.cuMemAlloc_v2(ctypes.byref(memory), 512), signal.getsignal(signal.SIGBUS), flush=True)
own = os.memfd_create("own")
os.ftruncate(own, 4096)
mapping = mmap.mmap(own, 4096)
os.ftruncate(own, 0)
mapping[0] = 1
"""


@pytest.mark.parametrize("enabled", ["before", "after"])
def test_faulthandler_tells_of_the_jobs_fault_and_not_of_the_traces(tmp_path, enabled):
    bare, traced = (
        run(traces, sys.executable, "-c", PYTHON_JOB, enabled, status=-signal.SIGBUS) for traces in (None, tmp_path)
    )
    ours, _, theirs = traced.stderr.partition("\n")
    assert ours.endswith(CUT) and traced.stdout == bare.stdout
    assert re.sub("0x\\w+", "", theirs) == re.sub("0x\\w+", "", bare.stderr) and "Bus error" in theirs
