"""Jobs on an overlay file system, on a disk that fills, and in namespaces where process ids repeat and paths differ."""

import json
import subprocess

import pytest
from harness import ANALYZER, PROGRAMS, check
from shim_harness import environment, facts
from site_harness import Box, wait_for

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def recorded(traces, program, *arguments):
    return [ANALYZER, "run", "-o", traces, "--", PROGRAMS / program, *arguments]


@pytest.fixture
def overlay(tmp_path):
    script = f"""mount -t tmpfs none {tmp_path}; cd {tmp_path}; mkdir lower upper work merged
        mount -t overlay none -o lowerdir=lower,upperdir=upper,workdir=work merged"""
    with Box(["mount", "pid"], script) as box:
        yield box, tmp_path / "merged"


def ending_in(box, traces):
    return json.loads(box.run(ANALYZER, "check", "--json", traces, status=None).stdout)["doubts"][0]


def until_waiting(job):
    while (line := job.stdout.readline()) != "waiting=1\n":
        assert line


@pytest.mark.parametrize("habit", [[], ["reuse_descriptors"], ["fork_children"]], ids=["plain", "closes_all", "forks"])
def test_a_job_on_an_overlay_is_running_until_it_is_killed(overlay, habit):
    box, traces = overlay
    job = box.start(*recorded(traces, "stress", "work", *habit, "wait_for_input"), env=environment(None), **PIPES)
    until_waiting(job)
    assert ending_in(box, traces).endswith("the job is still running")
    (trace,) = box.run("ls", traces).stdout.split()
    box.run("sh", "-c", f"kill -9 {trace.removesuffix('.gwt').rpartition('-')[2]}")
    assert job.communicate()[1] == ""
    assert "a signal killed it" in ending_in(box, traces)


def test_a_child_does_not_keep_its_dead_parent_alive(overlay):
    box, traces = overlay
    job = box.start(*recorded(traces, "stress", "work", "leave_child_behind"), env=environment(None), **PIPES)
    job.wait()
    wait_for(lambda: "a signal killed it" in ending_in(box, traces), seconds=5)


def test_a_trace_that_is_emptied_on_an_overlay(overlay):
    box, traces = overlay
    job = box.run(*recorded(traces, "stress", "work", "empty_trace", "work_long"), env=environment(None))
    assert facts(job)["result"] == 42 and len(job.stderr.splitlines()) == 1


def test_a_disk_that_fills(tmp_path):
    with Box(["mount"], f"mount -t tmpfs -o size=600k none {tmp_path}") as box:
        job = box.run(*recorded(tmp_path, "stress", "work", "work_long"), env=environment(None))
        assert facts(job)["result"] == 42 and job.stderr.count("No space left on device") == 1
        assert "recording stopped early: No space left" in ending_in(box, tmp_path)


def test_a_disk_that_refuses_a_page_of_the_mapping(tmp_path):
    """As under a quota on a copy-on-write file system: the file keeps its size, and a store finds no room."""
    with Box(["mount", "pid"], f"mount -t tmpfs -o size=2m none {tmp_path}") as box:
        job = box.start(
            *recorded(tmp_path, "stress", "work", "wait_for_input", "work_long"), env=environment(None), **PIPES
        )
        until_waiting(job)
        box.run("sh", "-c", "fallocate -p -o 65536 -l 196608 *.gwt; cat /dev/zero >filler || true", cwd=tmp_path)
        output, errors = job.communicate("\n")
        assert job.returncode == 0 and "result=42" in output and errors.count("its file system failed") == 1
        assert "its file system failed" in ending_in(box, tmp_path)


def test_containers_whose_ids_and_names_repeat_and_whose_paths_differ(tmp_path):
    (tmp_path / "traces").mkdir()
    jobs, boxes = [], []
    for rank in range(3):
        inside = f"/mnt/volume-{rank}"
        script = f"hostname pod; mount -t tmpfs none /mnt; mkdir {inside}; mount --bind {tmp_path}/traces {inside}"
        boxes.append(Box(["mount", "pid", "uts"], script))
        own = environment(None, OWN_RANK=rank, OWN_SIZE=3, ID_FILE=tmp_path / "id")
        jobs.append(boxes[-1].start(*recorded(inside, "cluster", "skips_batch"), env=own))
    try:
        result = wait_for(
            lambda: len(list(tmp_path.glob("traces/*"))) == 3 and (found := check(tmp_path / "traces")).alarms and found
        )
        assert len({process["pid"] for process in result.json["processes"]}) == 1
        assert [process["rank"] for process in result.json["processes"]] == [0, 1, 2]
        assert "rank 2 did not make this call" in result.text and "ranks 0-2: the job is still running" in result.text
        assert result.json["notices"] == []
    finally:
        for box, job in zip(boxes, jobs, strict=True):
            box.__exit__()
            job.wait()
