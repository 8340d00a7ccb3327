"""Which process is which rank, where ranks fell out of step, and what is no hang."""

import shutil
import signal
import time

import pytest
from cases import FAIL, INCONCLUSIVE, PASS
from harness import check, graphwatch, source_of, tagged_line
from ranks_harness import IMPATIENT, Ranks, run_to_end

pytestmark = pytest.mark.standin


def line(tag):
    return tagged_line(source_of("cluster.c"), tag)


def hung(traces, run, size=3, rule="collective-", **variables):
    with Ranks(traces, run, size, "cluster", **variables) as ranks:
        ranks.wait_until(lambda text: f"[{rule}" in text, *IMPATIENT)
        ranks.wait_until_still()
    result = check(*IMPATIENT, traces)
    assert result.status == FAIL and len(result.alarms) == 1, result.text
    return result


def finished(traces, run, size=3, **variables):
    result = check("--allow-no-graphs", run_to_end(traces, run, size, program="cluster", **variables))
    assert (result.status, result.alarms) == (PASS, []), result.text
    return result


PARTINGS = {
    "skips_batch": ("rank 2 did not", "reduce"),
    "skips_often": ("rank 2 did not", "reduce"),
    "logs_alone": ("rank 0 did not", "log"),
    "logs_among_roles": ("rank 0 did not", "log"),
}


@pytest.mark.parametrize("run", PARTINGS)
def test_the_step_and_the_line_at_which_ranks_parted(tmp_path, run):
    result = hung(tmp_path / "faulty", run)
    who, tag = PARTINGS[run]
    assert result.alarms[0]["parted_in_step"] == 18, result.text
    cause = result.text.partition("fell out of step in step 18")[2].splitlines()[:3]
    assert who in cause[0] and line(tag) in cause[2], result.text
    assert finished(tmp_path / "fixed", f"{run} fixed").json["notices"] == []


@pytest.mark.parametrize("run", ["works_unevenly", "leaves_out_a_line", "evaluates_alone"])
def test_work_that_rightly_differs_is_not_blamed(tmp_path, run):
    result = hung(tmp_path, run, ODD_END=1)
    assert line("barrier") in result.text and "fell out of step" not in result.text, result.text
    assert result.alarms[0]["parted_in_step"] == 40


def test_calls_that_differ_since_one_was_skipped_need_no_padding(tmp_path):
    result = hung(tmp_path, "skips_layer")
    assert "fell out of step in step 18" in result.text and "pad the tensor" not in result.text, result.text


def test_of_two_equal_sides_the_one_that_left_the_loop_is_told(tmp_path):
    result = hung(tmp_path / "faulty", "stops_early", size=4)
    assert "the call of ranks 1, 3 is new, and the other was made 18 times" in result.text, result.text
    finished(tmp_path / "fixed", "stops_early fixed")


NO_LAUNCHER = {"RANK": None, "WORLD_SIZE": None, "OWN_RANK": lambda rank: rank, "OWN_SIZE": 4}
LAUNCHES = {
    "no variable": {},
    "one task of Slurm": {"SLURM_PROCID": 0},
    "one task on each of two nodes": {"SLURM_PROCID": lambda rank: rank // 2, "SLURM_STEP_NUM_TASKS": 2},
    "the node's rank": {"RANK": lambda rank: rank // 2, "WORLD_SIZE": 2},
    "another order than Slurm's": {"SLURM_PROCID": lambda rank: 3 - rank, "SLURM_STEP_NUM_TASKS": 4},
    "torchrun": {"RANK": lambda rank: rank, "WORLD_SIZE": 4, "SLURM_PROCID": 0},
}


@pytest.mark.parametrize("run", ["whole_job", "pairs_first"])
@pytest.mark.parametrize("launch", LAUNCHES)
def test_a_rank_is_what_the_job_used(tmp_path, launch, run):
    with Ranks(tmp_path / "traces", run, 4, "cluster", **NO_LAUNCHER | LAUNCHES[launch]) as ranks:
        assert ranks.wait() == [0] * 4
    for number, process in enumerate(ranks.processes):
        (trace,) = ranks.traces.glob(f"*-{process.pid}.gwt")
        assert graphwatch("summarize", "-o", tmp_path / "summaries" / str(number), trace).returncode == 0
    for folder in ("traces", "summaries"):
        result = check(tmp_path / folder)
        assert [process["pid"] for process in result.json["processes"]] == [process.pid for process in ranks.processes]
        assert [process["rank"] for process in result.json["processes"]] == [0, 1, 2, 3]
        assert (result.status, result.json["notices"]) == (PASS, []), result.text


def test_a_subgroups_ranks_are_not_the_jobs(tmp_path):
    known = finished(tmp_path / "known", "rows_and_columns", 4)
    assert [process["rank"] for process in known.json["processes"]] == [0, 1, 2, 3]
    unknown = finished(tmp_path / "unknown", "rows_and_columns", 4, **NO_LAUNCHER)
    assert [process["rank"] for process in unknown.json["processes"]] == [None] * 4 and unknown.json["notices"] == []


@pytest.mark.parametrize("variables", [{}, NO_LAUNCHER], ids=["variables", "none"])
def test_ranks_keep_their_numbers_across_a_shrink(tmp_path, variables):
    result = hung(tmp_path, "shrinks", 4, "collective-mismatch", **variables)
    assert result.alarms[0]["guilty_rank"] == 3 and "(ranks 0, 2-3)" in result.text, result.text


def test_a_job_that_shrank_no_longer_waits_for_the_rank_that_left(tmp_path):
    with Ranks(tmp_path, "shrinks fixed", 4, "cluster") as ranks:
        assert [process.stdout.readline() for process in ranks.processes].count(b"done=1\n") == 3
        time.sleep(0.7)
        result = check("--stall-after", "300ms", "--allow-unfinished", tmp_path)
    assert (result.status, result.alarms) == (PASS, []), result.text


def test_two_splits_that_are_pending_keep_their_identities(tmp_path):
    assert finished(tmp_path, "two_pending_splits", 2).json["notices"] == []


def test_a_communicator_that_lived_only_in_the_dropped_part(tmp_path):
    result = finished(tmp_path, "short_lived_group", 2, GRAPHWATCH_MAX_SIZE="4MiB")
    assert "rank 0: " in result.json["notices"][0] and "GRAPHWATCH_MAX_SIZE" in result.json["notices"][0]
    assert "not all ranks got to" not in graphwatch("ranks", tmp_path).stdout


def test_a_trace_that_is_given_twice_counts_once(tmp_path):
    with Ranks(tmp_path / "job", "winds_up fixed", 2, "cluster") as ranks:
        assert all(process.stdout.readline() for process in ranks.processes)
        shutil.copytree(tmp_path / "job", tmp_path / "earlier")
        time.sleep(0.05)
    shutil.copytree(tmp_path / "job", tmp_path / "later")
    once, thrice = check(tmp_path / "job"), check(tmp_path)
    figures = [
        [(process["rank"], process["launches"]) for process in read.json["processes"]] for read in (once, thrice)
    ]
    assert figures[0] == figures[1] and thrice.json["notices"] == once.json["notices"]


def interrupted(traces, run, after):
    with Ranks(traces, run, 3, "cluster") as ranks:
        assert all(process.stdout.readline() for process in ranks.processes)
        time.sleep(after)
        for process in ranks.processes:
            process.send_signal(signal.SIGINT)
        assert ranks.processes[-1].wait(60) == 0
        time.sleep(1.5)
    return check(*IMPATIENT, traces)


@pytest.mark.slow
def test_ctrl_c_on_a_healthy_job_is_no_hang(tmp_path):
    result = interrupted(tmp_path, "winds_up fixed", 0)
    assert (result.status, result.alarms) == (INCONCLUSIVE, []), result.text
    assert "it was interrupted, as by Ctrl-C" in result.text and "died first" not in result.text


@pytest.mark.slow
def test_ctrl_c_on_a_job_that_hangs_keeps_its_finding(tmp_path):
    result = interrupted(tmp_path, "winds_up", 1.5)
    assert [(alarm["rule"], alarm["cause"], alarm["guilty_rank"]) for alarm in result.alarms] == [
        ("collective-stall", "absent", 2)
    ], result.text


def test_collectives_with_a_configuration_match_plain_ones(tmp_path):
    result = hung(tmp_path / "faulty", "configured")
    assert "collective 18 of rank 2 differs in size" in result.text and line("configured") in result.text
    assert {
        process["collectives"] for process in finished(tmp_path / "fixed", "configured fixed").json["processes"]
    } == {40}


@pytest.mark.slow
def test_a_rank_that_never_resumes(tmp_path):
    result = hung(tmp_path / "faulty", "suspends")
    assert "rank 2 never got to set-up call 2" in result.text and line("resume") in result.text
    finished(tmp_path / "fixed", "suspends fixed")


def test_what_bypasses_nccl_is_named(tmp_path):
    notices = finished(tmp_path / "traces", "bypasses", 2).json["notices"]
    assert "PyTorch's symmetric memory and vLLM's or SGLang's custom all-reduce ran" in notices[0]
    assert "ranks 0-1: it called ncclSignal, whose work graphwatch does not follow" in notices[1]
    graphwatch("summarize", "-o", tmp_path / "summary", tmp_path / "traces")
    assert check(tmp_path / "summary").json["notices"] == notices
