"""graphwatch steps. Its parts are held against the program's own clock, so a busy machine slows both alike."""

import json
from statistics import fmean

import pytest
from harness import PROGRAMS, WORKLOADS, graphwatch, python, record, sanitized, tagged_line
from stored import stored_traces

pytestmark = pytest.mark.standin
slow = pytest.mark.slow

FIRST_STEADY = 5  # as an index


def run(traces, *arguments, ranks=None, **options):
    return record(traces, python("slow_steps.py", *arguments, ranks=ranks), **options)


def line(tag):
    return tagged_line(WORKLOADS / "slow_steps.py", tag)


def spelled(place):
    return f"{place['file'].rsplit('/')[-1]}:{place['line']}"


def process_of(traces):
    return json.loads(sanitized("steps", "--json", traces).stdout)["processes"][0]


def main_phase(traces):
    return max(process_of(traces)["phases"], key=lambda phase: phase["steady_steps"])


def assert_parts_agree(job):
    phase = main_phase(job.traces)
    for part, seconds in json.loads(job.stdout).items():
        truth = 1e6 * fmean(seconds[FIRST_STEADY:-1])
        assert abs(phase["parts"][part] - truth) <= 0.05 * phase["microseconds"], (part, truth, phase["parts"])
    assert sum(phase["parts"].values()) == pytest.approx(phase["microseconds"], abs=len(phase["parts"]))
    return phase


@slow
def test_planted_delays_are_found_to_a_twentieth_of_the_step(tmp_path):
    job = run(tmp_path, "planted", env={"SIM_WAIT_US": "8000"})
    phase = assert_parts_agree(job)
    dearest = {entry["part"]: spelled(entry) for entry in reversed(phase["lines"])}
    tags = {"data": "loader", "eager": "trained", "other": "slept"}
    assert {part: dearest[part] for part in tags} == {part: line(tag) for part, tag in tags.items()}
    late = [step for step in phase["slowest"] if step["step"] in (50, 51)]
    assert [spelled(step["longest"]) for step in late] == [line("slept")]
    assert phase["median_microseconds"] < phase["p99_microseconds"] == phase["slowest"][0]["microseconds"]
    assert phase["most_saved_microseconds"] == phase["parts"]["eager"]

    text = graphwatch("steps", tmp_path).stdout
    rows = {row.split("  ")[1]: row for row in text.split("training: ")[1].splitlines() if row.startswith("  waiting")}
    assert "~" in rows["waiting for data"] and "~" not in rows["waiting for the device"]


@slow
def test_the_wait_for_a_late_rank_is_told_apart(tmp_path):
    phase = assert_parts_agree(run(tmp_path, "late_rank", ranks=2))
    assert phase["parts"]["device"] == 0


@slow
@pytest.mark.parametrize(("arguments", "wait", "bound"), [([], 30000, "device"), (["idle"], 0, "host")])
def test_gpu_time_says_what_bounds_the_job(arguments, wait, bound, tmp_path):
    timed = {"GRAPHWATCH_GPU_TIME": "1", "GRAPHWATCH_CUPTI": str(PROGRAMS / "libcupti.so"), "SIM_WAIT_US": str(wait)}
    run(tmp_path, "replayed", *arguments, env=timed)
    phase = main_phase(tmp_path)
    assert (phase["bound_by"], phase["gpu_microseconds"]) == (bound, pytest.approx(2000, rel=0.01))
    assert f"bound by the {bound}" in graphwatch("steps", tmp_path).stdout


@slow
def test_a_step_can_be_captured_once_all_that_is_listed_is_cured(tmp_path):
    run(tmp_path / "faulty", "unready")
    listed = {
        (obstacle["kind"], spelled(obstacle["place"])) for obstacle in process_of(tmp_path / "faulty")["obstacles"]
    }
    tags = {"wait": "item", "pageable-copy": "uploaded", "other-thread": "watcher"}
    tags |= {"varying-shape": "rows", "moving-input": "rows"}
    assert listed == {(kind, line(tag)) for kind, tag in tags.items()}
    assert run(tmp_path / "broken", "unready", "", "captured", status=1).check().status == 1

    run(tmp_path / "cured", "unready", "cured")
    assert process_of(tmp_path / "cured")["obstacles"] == []
    result = run(tmp_path / "captured", "unready", "cured", "captured").check()
    assert (result.status, result.alarms) == (0, []), result.text
    assert process_of(tmp_path / "captured")["obstacles"] is None


@slow
def test_diff_compares_the_same_parts(tmp_path):
    runs = [run(tmp_path / name, "own_reader", *cure).traces for name, cure in (("a", []), ("b", ["cured"]))]
    compared = json.loads(graphwatch("diff", "--json", *runs).stdout)
    assert [compared[side]["step_parts"] for side in "ab"] == [main_phase(traces)["parts"] for traces in runs]
    assert "waiting for data" in graphwatch("diff", *runs).stdout


def test_an_older_trace_shows_that_its_time_went_into_recording(tmp_path):
    phase = main_phase(stored_traces("version-3-fsdp", tmp_path)[0])
    assert max(phase["parts"], key=phase["parts"].get) == "recording"
