"""Jobs of several phases, and jobs that do not end by themselves."""

import json
import signal

import pytest
from cases import FAIL, HINTS, PASS, Case, names_of, verify
from harness import WORKLOADS, graphwatch, python, record

EAGER = {"options": ["--allow-no-graphs"]}
CASES = {
    "late-leak": Case(
        "phases.py training_then_evaluation", FAIL, "memory-growth", names=["@output", "step 152"], **EAGER
    ),
    "late-leak-fixed": Case("phases.py training_then_evaluation --fixed", steps=200, **EAGER),
    "sweep": Case("phases.py sweep", steps=300),
    "benchmark": Case("phases.py benchmark_capturing", hint=HINTS[0]),
    "empty-graph": Case("phases.py pool_keeper", PASS, "uncaptured-work", "empty"),
    "pool-keeper": Case("phases.py pool_keeper --fixed"),
    "suite": Case("phases.py suite", FAIL, "unbounded-rerecord", "identical", ["phase: test_generation[long]"]),
    "suite-fixed": Case("phases.py suite --fixed"),
}


@pytest.mark.parametrize("name", names_of(CASES))
def test_case(name, tmp_path):
    verify(CASES[name], tmp_path)


@pytest.mark.slow
def test_the_report_and_the_timeline_name_the_phases(tmp_path):
    job = record(tmp_path, python("phases.py", "training_then_evaluation"))
    (process,) = json.loads(graphwatch("report", "--json", "--html", tmp_path / "page.html", job.traces).stdout)[
        "processes"
    ]
    assert [phase["name"] for phase in process["phases"]] == ["start-up", "training", "evaluation (validate)"]
    assert "evaluation (validate)" in (tmp_path / "page.html").read_text()
    assert "evaluation (validate)" in graphwatch("report", job.traces).stdout


def serve(traces, scenario, status=0):
    return record(traces, ["python", WORKLOADS / "small_server.py", scenario], status=status)


@pytest.mark.parametrize(("scenario", "status"), [("worker-is-killed", 0), ("parent-is-killed", -signal.SIGKILL)])
def test_a_killed_job_needs_the_flag_that_its_message_names(tmp_path, scenario, status):
    job = serve(tmp_path, scenario, status)
    assert job.check().status == 3 and "pass --allow-unfinished" in job.check().text
    assert job.check("--allow-unfinished").status == 0


def test_a_worker_that_its_parent_ends_needs_no_flag(tmp_path):
    result = serve(tmp_path, "parent-ends-worker").check()
    assert result.status == 0 and "orderly shutdown" in result.text and len(result.json["processes"]) == 1


@pytest.mark.parametrize("scenario", ["parent-fails", "parent-ends-worker-and-fails"])
def test_the_flag_excuses_no_failure(tmp_path, scenario):
    result = serve(tmp_path, scenario, status=1).check("--allow-unfinished")
    assert result.status == 3 and "exited with status 1" in result.text and "pass --allow" not in result.text


def test_workers_of_one_parent_are_one_run_though_they_take_turns(tmp_path):
    serve(tmp_path, "two-in-turn")
    verdict = serve(tmp_path, "two-in-turn").check().json
    assert (len(verdict["runs"]), len(verdict["processes"])) == (2, 2)
