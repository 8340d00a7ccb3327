"""The life of a trace: where it goes, what it says of its process, and how it ends."""

import errno
import os
import signal
import socket
import subprocess

import pytest
from harness import PROGRAMS, Job, records
from shim_harness import Trace, environment, facts, run

STATUS = 42


def test_properties(tmp_path):
    job = run(tmp_path / "traces", "life", "work", cwd=tmp_path, RANK=3, WORLD_SIZE=8, SLURM_PROCID=1)
    found = Trace(job).properties
    expected = {
        "rank": "3",
        "world_size": "8",
        "command": f"{PROGRAMS / 'life'} work",
        "directory": str(tmp_path),
        "host": socket.gethostname(),
        "parent": str(os.getpid()),
    }
    assert {key: found.get(key) for key in expected} == expected
    assert float(found["driver"]) >= 12
    assert int(found["device.0.bytes"]) > 2**30
    assert found["device.0.name"] and "libcuda.so" in found["libcuda.path"]
    assert "python" not in found
    assert [file.name for file in job.files] == [f"rank3-{socket.gethostname()}-{facts(job)['pid']}.gwt"]


@pytest.mark.parametrize(
    ("variables", "rank", "world_size"),
    [
        ({}, None, None),
        ({"RANK": "first"}, None, None),
        ({"OMPI_COMM_WORLD_RANK": 5, "OMPI_COMM_WORLD_SIZE": 6}, "5", "6"),
        ({"SLURM_PROCID": 0, "SLURM_NTASKS": 4}, "0", None),
    ],
)
def test_launchers(tmp_path, variables, rank, world_size):
    found = Trace(run(tmp_path, "life", "work", **variables)).properties
    assert (found.get("rank"), found.get("world_size")) == (rank, world_size)


def test_settings_are_recorded_and_secrets_are_not(tmp_path):
    secret = "hunter2-made-up"
    settings = {"NCCL_ALGO": "Ring", "PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb:64", "CUDA_MODULE_LOADING": "LAZY"}
    secrets = {"HF_TOKEN": secret, "UNRELATED": secret, "TORCH_HUB_TOKEN": secret, "NCCL_URL": f"a://b:{secret}@c"}
    job = run(tmp_path, "life", "work", "--", "--api-key", secret, f"--env=TOKEN={secret}", "-n", **settings, **secrets)
    found = Trace(job).properties
    assert {name: found.get(f"env.{name}") for name in settings} == settings
    assert found["command"].endswith("--api-key *** --env=TOKEN=*** -n")
    assert secret.encode() not in job.files[0].read_bytes()
    assert job.files[0].stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(("ending", "status"), [([], 0), (["call_exit"], STATUS), (["call_underscore_exit"], STATUS)])
def test_exit_status(tmp_path, ending, status):
    job = run(tmp_path, "life", "work", *ending, status=status)
    trace = Trace(job)
    assert (trace.header["ended"], trace.header["exit_status"]) == ("exit", status)
    assert trace.header["pid"] == facts(job)["pid"]
    assert trace.fields("epoch_end", "launches") == [facts(job)["launches"]]


def test_exit_handlers_are_recorded(tmp_path):
    job = run(tmp_path, "life", "work", "launch_at_exit")
    assert len(Trace(job).of("launch")) == facts(job)["launches"] + 1


@pytest.mark.slow
def test_sigkill_loses_no_finished_record(tmp_path):
    job = run(tmp_path, "life", "work", "churn", "launch", "be_killed", status=-signal.SIGKILL)
    told, trace = facts(job), Trace(job)
    assert trace.header["ended"] == "killed"
    assert len(trace.of("tensor_alloc")) == len(trace.of("tensor_free")) == told["churns"]
    assert len(trace.of("launch")) == told["launches"] + 1


def test_a_live_process_is_told_from_a_killed_one(tmp_path):
    command = [PROGRAMS / "life", "work", "wait_for_input"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment(tmp_path), **pipes) as process:
        assert "waiting=1\n" in iter(process.stdout.readline, "")
        job = Job(None, "", "", tmp_path)
        assert Trace(job).header["ended"] == "running"
        process.kill()
    assert Trace(job).header["ended"] == "killed"


def test_forks_and_exit_while_another_thread_records(tmp_path):
    job = run(tmp_path, "life", "work", "churn_in_background", "fork_children")
    trace = Trace(job)
    assert (trace.header["ended"], trace.header["exit_status"]) == ("exit", 0)
    assert {site["size"] for site in trace.sites.values()} <= {512}, "the children's blocks are larger"
    assert trace.fields("epoch_end", "tensor_events")[-1] == len(trace.of("tensor_alloc", "tensor_free"))


def test_output_placeholders(tmp_path):
    job = run(f"{tmp_path}/%h/%q{{JOB}}-%p/100%%", "life", "work", JOB="night")
    folder = tmp_path / socket.gethostname() / f"night-{facts(job)['pid']}" / "100%"
    assert [file.parent for file in tmp_path.rglob("*.gwt")] == [folder]
    assert job.stderr == ""


@pytest.mark.parametrize(
    ("pattern", "folder", "complaint"),
    [("%q{NOT_SET}", "NOT_SET", "NOT_SET, which is not set"), ("a%z%", "a%z%", '"%z"'), ("", "graphwatch-traces", "")],
)
def test_odd_output_settings_still_give_a_trace(tmp_path, pattern, folder, complaint):
    job = run(pattern, "life", "work", cwd=tmp_path)
    assert [file.parent for file in tmp_path.rglob("*.gwt")] == [tmp_path / folder]
    assert complaint in job.stderr and bool(job.stderr) == bool(complaint)


def test_a_trace_is_never_overwritten(tmp_path):
    job = run(tmp_path, "life", "take_trace_names", "work")
    (new,) = (file for file in job.files if file.read_bytes() != b"earlier")
    assert len(job.files) == 3
    assert len(records(new, "launch")) == facts(job)["launches"]


def test_a_folder_that_cannot_be_made_is_said_once_and_the_job_runs(tmp_path):
    (tmp_path / "file").touch()
    for traces in (tmp_path / "file", tmp_path / "file" / "traces"):
        (line,) = run(traces, "life", "work", "call_exit", status=STATUS).stderr.splitlines()
        assert line.startswith("graphwatch: not recording")
        assert all(part in line for part in (str(traces), "Not a directory", "GRAPHWATCH_OUTPUT"))


def test_a_file_that_cannot_grow_stops_the_recording_and_not_the_job(tmp_path):
    job = run(tmp_path, "life", "work", "limit_file_size", "churn", "launch", "call_exit", status=STATUS)
    (line,) = job.stderr.splitlines()
    trace = Trace(job)
    assert "recording stopped" in line and str(job.files[0]) in line
    assert (trace.header["stop_errno"], trace.header["exit_status"]) == (errno.EFBIG, STATUS)
    assert len(trace.of("launch")) == facts(job)["launches"]


@pytest.mark.parametrize(
    ("ranks", "rank", "recorded"),
    [("0,4-7", 4, True), ("0,4-7", 7, True), ("0,4-7", 3, False), ("0,4-7", 8, False), ("all", 9, True)],
)
def test_chosen_ranks(tmp_path, ranks, rank, recorded):
    job = run(tmp_path, "life", "work", GRAPHWATCH_RANKS=ranks, RANK=rank)
    assert (len(job.files), job.stderr) == (recorded, "")


@pytest.mark.parametrize("ranks", ["first", "3-1", "1-"])
def test_a_bad_list_of_ranks_records_every_rank(tmp_path, ranks):
    job = run(tmp_path, "life", "work", GRAPHWATCH_RANKS=ranks, RANK=9)
    assert len(job.files) == 1
    assert f"GRAPHWATCH_RANKS={ranks} is not a list of ranks" in job.stderr
