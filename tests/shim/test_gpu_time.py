"""--gpu-time: against a stand-in for CUPTI, or on a real GPU against the real one."""

import json
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
from harness import ANALYZER, ON_GPU, PROGRAMS, TIMEOUT, check, graphwatch, records, source_of, tagged_line
from shim_harness import Trace, environment, facts, run

REPLAYS, LONG_NODES = 200, 50
CULPRIT = tagged_line(source_of("timed.c"), "culprit")


def real_cupti():
    wheels = Path(sysconfig.get_paths()["purelib"]).glob("nvidia/*/lib/libcupti.so*")
    return next(wheels, None) or next(Path("/usr/local/cuda").resolve().rglob("libcupti.so*"))


def settings(**extra):
    return {"GRAPHWATCH_GPU_TIME": 1, "GRAPHWATCH_CUPTI": real_cupti() if ON_GPU else PROGRAMS / "libcupti.so"} | extra


def history(traces):
    (process,) = json.loads(graphwatch("graphs", "--json", traces).stdout)["processes"]
    return process["history"]


def timed_replays(traces):
    return [recording["gpu"]["timed_replays"] for recording in history(traces)]


def assert_said_once(job, problem):
    (line,) = job.stderr.splitlines()
    assert line.startswith("graphwatch: not recording GPU time, but all else: ") and problem in line
    (notice,) = (notice for notice in job.check().json["notices"] if "GPU time" in notice)
    assert problem in notice


def test_each_replay_is_timed_and_laid_to_its_graph(tmp_path):
    cupti = settings()["GRAPHWATCH_CUPTI"]
    command = ["run", "--gpu-time", "-o", tmp_path, "--", PROGRAMS / "timed", "record", "replay"]
    job = run(None, ANALYZER, *command, GRAPHWATCH_CUPTI=cupti)
    assert job.stderr == ""
    brief, lengthy = (recording["gpu"] for recording in history(tmp_path))
    assert brief["timed_replays"] == lengthy["timed_replays"] == REPLAYS
    assert 0 < brief["microseconds"] < lengthy["microseconds"]
    assert ON_GPU or (brief["microseconds"], lengthy["microseconds"]) == (REPLAYS, REPLAYS * LONG_NODES)
    assert "in 400 replays; no graph ran during" in graphwatch("report", tmp_path).stdout
    table = graphwatch("graphs", tmp_path).stdout.split("timed replays")[1].splitlines()[1:3]
    assert [row.split()[0] for row in table] == ["2", "1"]


def test_times_are_on_the_clock_of_the_trace(tmp_path):
    trace = Trace(run(tmp_path, "timed", "record", "capture_slowly", "replay", **settings()))
    starts = [start // 1000 for start in trace.fields("gpu_run", "start")]
    opened, closed = trace.of("capture_begin")[-1]["time"], trace.of("capture_end")[-1]["time"]
    middle = (opened + closed) // 2
    assert trace.fields("capture_end", "result") == [0, 0, 0]
    assert (sum(start < middle for start in starts), len(starts)) == (2, 2 + 2 * REPLAYS)


def test_a_loop_is_charged_the_time_in_which_no_graph_ran(tmp_path):
    (finding,) = run(tmp_path, "timed", "rerecord", **settings()).check().alarms
    assert 0 < finding["gpu_idle_microseconds"] <= finding["stall_microseconds"]
    assert any("the GPU ran no graph for" in line["text"] for line in finding["details"])


def test_it_is_off_unless_asked_for(tmp_path):
    job = run(tmp_path, "timed", "probe_for_cupti", "record", "replay", **settings(GRAPHWATCH_GPU_TIME=""))
    assert facts(job) == {"found": 0}
    assert not Trace(job).of("gpu_timing", "gpu_launch")
    assert job.check().json["processes"][0]["gpu"] is None


@pytest.mark.slow
def test_a_fault_is_narrowed_to_the_launches_that_did_not_finish(tmp_path):
    assert "4 graphs" in run(tmp_path / "plain", "timed", "record", "fault").check().text
    text = run(tmp_path / "timed", "timed", "record", "fault", **settings()).check().text
    assert f"recording 3, replayed at {CULPRIT} in step 1, had not been seen to finish" in " ".join(text.split())
    assert "recording 1 " not in text and "recording 2 " not in text


@pytest.mark.slow
def test_a_hang_is_narrowed_before_the_job_is_killed(tmp_path):
    variables = environment(tmp_path, **settings(SIM_CUPTI_STUCK_AT=3))
    with subprocess.Popen([PROGRAMS / "timed", "record", "hang"], env=variables, stdout=subprocess.DEVNULL) as job:
        try:
            for _ in range(60):
                time.sleep(1)
                if any(len(records(trace, "gpu_unfinished")) == 2 for trace in tmp_path.glob("*.gwt")):
                    break
        finally:
            job.kill()
            job.wait(TIMEOUT)
    (doubt,) = (doubt for doubt in check(tmp_path).json["doubts"] if "stuck" in doubt)
    assert f"recording 3, replayed at {CULPRIT}" in doubt and doubt.endswith("nor had 1 later launch")
    assert timed_replays(tmp_path) == [1, 1, 0, 0]


@pytest.mark.parametrize("subscribe", ["subscribe_by_handle", "subscribe_by_name"])
def test_a_profiler_that_comes_later_gets_cupti(tmp_path, subscribe):
    job = run(tmp_path, "timed", "record", "replay", subscribe, "replay", **settings())
    assert facts(job) == {"subscribed": 0}
    assert_said_once(job, "another profiler")
    assert timed_replays(tmp_path) == [REPLAYS, REPLAYS]
    assert "400 more went untimed" in graphwatch("report", tmp_path).stdout


def test_a_profiler_that_came_first_keeps_cupti(tmp_path):
    job = run(tmp_path, "timed", "subscribe_by_name", "record", "replay", **settings())
    assert facts(job) == {"subscribed": 0}
    assert_said_once(job, "another profiler")
    assert job.check().status == 0


def test_a_forked_child_exits_as_usual(tmp_path):
    job = run(tmp_path, "timed", "record", "replay", "fork_and_exit", "replay", **settings())
    assert facts(job) == {"child": 0}
    assert timed_replays(tmp_path) == [2 * REPLAYS, 2 * REPLAYS]


@pytest.mark.parametrize(("library", "problem"), [("/nowhere/libcupti.so", "cannot be loaded"), ("libm.so.6", "lacks")])
def test_without_cupti_the_rest_is_recorded(tmp_path, library, problem):
    job = run(tmp_path, "timed", "record", "replay", **settings(GRAPHWATCH_CUPTI=library))
    assert_said_once(job, problem)
    assert job.check().status == 0


@pytest.mark.standin
@pytest.mark.parametrize("call", ["cuptiSubscribe", "cuptiActivityEnable", "cuptiActivityFlushAll"])
def test_when_cupti_fails_the_rest_is_recorded(tmp_path, call):
    job = run(tmp_path, "timed", "record", "capture_slowly", "replay", **settings(SIM_CUPTI_FAIL=call))
    assert_said_once(job, f"{call} failed with CUPTI_ERROR_UNKNOWN")
    assert len(Trace(job).of("launch")) == 2 + 2 * REPLAYS


@pytest.mark.toolchain
def test_nvidias_cupti_is_found_where_loaded_and_fails_cleanly_without_a_gpu(tmp_path, components):
    code = f"""
import ctypes
ctypes.CDLL("{real_cupti()}")
driver = ctypes.CDLL("libcuda.so.1")
print([driver.cuStreamBeginCapture_v2(None, 0) for _ in range(3)])
"""
    variables = {"LD_LIBRARY_PATH": components / "driver-13" / "cuda-compat", "CUDA_VISIBLE_DEVICES": ""}
    job = run(tmp_path, sys.executable, "-c", code, GRAPHWATCH_GPU_TIME=1, **variables)
    assert job.stdout == run(None, sys.executable, "-c", code, **variables).stdout
    assert_said_once(job, "cuptiSubscribe failed with CUPTI_ERROR_")
