"""Whatever befalls the shim, the job keeps its own result, and what was recorded stays readable."""

import errno
import itertools
import json
import random
import shutil
import signal
import struct
import sys

import harness
import pytest
from harness import PROGRAMS, graphwatch, source_of
from shim_harness import Trace, facts, run

RESULT = 42
FIRST_LAUNCHES = 10
CHUNK = 256 << 10
PASS, ERROR, UNREADABLE, INCONCLUSIVE = range(4)


def survive(folder, *scenarios, fault=None, **settings):
    if fault:
        preloads = f"{harness.SHIM}:{PROGRAMS / 'libfaults.so'}"
        settings |= {"LD_PRELOAD": preloads, "FAULT": fault, "FAULT_WITNESS": folder / "struck"}
    job = run(folder / "traces", "stress", *scenarios, **settings)
    assert facts(job)["result"] == RESULT
    return job


def read_back(traces, *verdicts):
    """The one process of a trace that `check` reads without an alarm."""
    result = graphwatch("check", "--json", traces)
    assert result.returncode in verdicts, result.stdout + result.stderr
    outcome = json.loads(result.stdout)
    assert [finding for finding in outcome["findings"] if finding["severity"] != "note"] == []
    assert "damaged" not in result.stdout
    (process,) = outcome["processes"]
    return process


def assert_whole(job):
    assert job.stderr == ""
    assert read_back(job.traces, PASS)["launches"] == facts(job)["launches"]


def assert_stopped(job, traces, error):
    (line,) = job.stderr.splitlines()
    assert "recording stopped, and the job runs on" in line
    assert FIRST_LAUNCHES <= read_back(traces, INCONCLUSIVE)["launches"] < facts(job)["launches"]
    header = json.loads(graphwatch("dump", "--json", traces).stdout.partition("\n")[0])
    assert (header["stop_errno"], header["exit_status"]) == (error, 0)


@pytest.mark.parametrize(("fault", "reason"), [("disk_full", "No space left"), ("read_only", "Read-only file system")])
def test_a_file_system_that_fails_from_the_start(tmp_path, fault, reason):
    job = survive(tmp_path, "work", fault=fault)
    (line,) = job.stderr.splitlines()
    assert "not recording" in line and reason in line
    assert job.files == []


@pytest.mark.parametrize(("fault", "error"), [("disk_full", errno.ENOSPC), ("read_only", errno.EROFS)])
def test_a_file_system_that_fails_later(tmp_path, fault, error):
    job = survive(tmp_path, "work", "work_long", fault=fault, FAULT_AFTER=2)
    assert_stopped(job, job.traces, error)


def test_a_slow_file_system_loses_nothing(tmp_path):
    assert_whole(survive(tmp_path, "work", "work_in_threads", "work_long", fault="slow"))
    assert (tmp_path / "struck").exists()


def test_a_deleted_folder(tmp_path):
    job = survive(tmp_path, "work", "delete_folder", "work_long")
    assert_stopped(job, tmp_path / "moved.gwt", errno.ENOENT)
    assert not job.traces.exists()


@pytest.mark.slow
def test_a_file_system_that_loses_what_was_queued(tmp_path):
    job = survive(tmp_path, "work", "lose_queued_event", "work_long")
    assert_stopped(job, job.traces, errno.ETIMEDOUT)


def test_a_file_size_limit_from_the_start(tmp_path):
    job = survive(tmp_path, "limit_file_size_to_nothing", "work")
    assert "not recording" in job.stderr and "File too large" in job.stderr


@pytest.mark.parametrize(
    ("limit", "error"), [("limit_file_size_to_nothing", errno.EFBIG), ("use_up_descriptors", errno.EMFILE)]
)
def test_a_limit_that_comes_later(tmp_path, limit, error):
    job = survive(tmp_path, "work", limit, "work_long")
    assert_stopped(job, job.traces, error)


def test_a_file_size_limit_just_before_the_exit(tmp_path):
    assert_whole(survive(tmp_path, "work", "limit_file_size_to_nothing"))


@pytest.mark.standin  # the real driver needs its own descriptors
def test_descriptors_that_the_program_closes_and_uses_again(tmp_path):
    assert_whole(survive(tmp_path, "work", "reuse_descriptors", "reuse_descriptors"))


@pytest.mark.standin
@pytest.mark.parametrize("settings", [{}, {"FAULT_ONCE": 1}], ids=["for_good", "once"])
@pytest.mark.slow
def test_each_allocation_of_the_shim_fails_in_turn(tmp_path, settings):
    for allocation in itertools.count():
        folder = tmp_path / str(allocation)
        folder.mkdir()
        job = survive(folder, "work", "work_with_variety", fault="no_memory", FAULT_AFTER=allocation, **settings)
        if not (folder / "struck").exists():
            break
        process = read_back(job.traces, PASS, INCONCLUSIVE)
        if job.stderr or process["launches"] != facts(job)["launches"]:
            (line,) = job.stderr.splitlines()
            assert "Cannot allocate memory" in line
            read_back(job.traces, INCONCLUSIVE)
        shutil.rmtree(folder)
    assert allocation > 20


@pytest.mark.standin
@pytest.mark.slow
def test_sigkill_at_a_thousand_random_moments(tmp_path):
    moments, traces, progress = random.Random(0), tmp_path / "traces", tmp_path / "progress"

    def size_when_killed_after(nanoseconds):
        scenarios = ("be_killed_at_the_set_time", "work", "work_for_ever")
        job = run(traces, "stress", *scenarios, status=-signal.SIGKILL, KILL_NS=nanoseconds, PROGRESS_FILE=progress)
        recordings, launches, tensor_events = struct.unpack("3Q", progress.read_bytes())
        size = sum(file.stat().st_size for file in job.files)
        if recordings:
            process = read_back(traces, INCONCLUSIVE)
            assert process["recordings"] == 1
            assert process["launches"] - launches in (0, 1), nanoseconds
            assert process["events"] >= tensor_events + launches, nanoseconds
        elif job.files:
            assert graphwatch("check", traces).returncode in (UNREADABLE, INCONCLUSIVE), nanoseconds
        shutil.rmtree(traces, ignore_errors=True)
        return size

    # The moments must reach past the first chunk, however long this machine takes to fill it.
    latest = 5_000_000
    while size_when_killed_after(latest) < 2 * CHUNK:
        latest += latest // 2
        assert latest < 2e9
    # Start-up is short, and has the most to go wrong.
    sizes = {size_when_killed_after(1 + int(1.5 * latest * moments.random() ** 4)) for _ in range(1000)}
    assert {0, CHUNK, 2 * CHUNK} <= sizes


def test_threads_that_record_side_by_side(tmp_path):
    assert_whole(survive(tmp_path, "work", "work_in_threads"))


@pytest.mark.parametrize("meanwhile", [[], ["fork_children"]], ids=["exit", "fork"])
@pytest.mark.standin
def test_while_threads_are_in_cuda_calls(tmp_path, meanwhile):
    for attempt in range(5):
        job = survive(tmp_path / str(attempt), "work", "launch_in_background", *meanwhile)
        assert job.stderr == ""
        assert read_back(job.traces, PASS)["launches"] >= facts(job)["launches"]


@pytest.mark.parametrize("before", [[], ["launch_in_background"]], ids=["alone", "beside_threads"])
def test_exec_gives_each_program_its_own_trace(tmp_path, before):
    job = survive(tmp_path, "work", "work_long", *before, "execute_again")
    second, first = sorted(read_back(file, PASS, INCONCLUSIVE)["launches"] for file in job.files)
    assert second == facts(job)["launches"] and first >= FIRST_LAUNCHES + 1000


@pytest.mark.slow
def test_thousands_of_short_lived_threads(tmp_path):
    job = survive(tmp_path, "work", "come_and_go")
    assert_whole(job)
    assert sum(Trace(job).fields("eager_kernels", "count")) == facts(job)["launches"] > 3000


@pytest.mark.standin
def test_short_lived_threads_leave_no_memory_behind(tmp_path):
    assert facts(survive(tmp_path, "work", "come_and_go"))["grown_kib"] < 4096


def test_python_shutting_down(tmp_path):
    job = run(tmp_path, sys.executable, source_of("python_shutdown.py"), status=RESULT)
    trace = Trace(job)
    assert (job.stderr, trace.header["exit_status"]) == ("", RESULT)
    stacks = dict(trace.fields("allocate", "size", "stack"))
    assert stacks.keys() == {1, 2, 3}
    assert [function for _, function, _ in trace.python_stack(stacks[2])] == ["allocate"]


def test_dlclose_of_the_driver(tmp_path):
    job = run(tmp_path, "reloading")
    assert (job.stdout, job.stderr) == (run(None, "reloading").stdout, "")
    assert Trace(job).fields("allocate", "size") == [1, 2, 3]
