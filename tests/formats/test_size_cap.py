"""Runs that make many times more events than GRAPHWATCH_MAX_SIZE holds."""

import json
import os
import random
import subprocess
import time

import pytest
from harness import PROGRAMS, SHIM, WORKLOADS, check, graphwatch, python, record, sanitized, source_of, tagged_line
from ranks_harness import IMPATIENT, Ranks, run_to_end
from shim_harness import environment, facts, run

pytestmark = pytest.mark.standin  # they replay freed memory, and fill a real card with executables

CAP, STEPS = 4 << 20, 30_000
SMALL = {"GRAPHWATCH_MAX_SIZE": "4MiB"}
UNMAPPABLE = {"LD_PRELOAD": f"{SHIM}:{PROGRAMS}/libunmappable.so"}


def line(tag):
    return tagged_line(source_of("longrun.c"), tag)


def long_run(traces, scenario, steps=STEPS, **variables):
    job = run(traces, "longrun", str(steps), scenario, **SMALL | variables)
    (trace,) = job.files
    result = job.check()
    assert trace.stat().st_size <= CAP and "GRAPHWATCH_MAX_SIZE" in result.json["notices"][0], result.text
    return job, result


def rules(result):
    return [(alarm["rule"], alarm["cause"]) for alarm in result.alarms]


@pytest.mark.parametrize("variables", [{}, UNMAPPABLE], ids=["mapped", "buffered"])
@pytest.mark.slow
def test_a_healthy_run_passes_with_its_totals(variables, tmp_path):
    job, result = long_run(tmp_path, "healthy", **variables)
    (process,) = result.json["processes"]
    assert (result.status, process["launches"], process["graph_kernels"], process["ended"]) == (0, STEPS, STEPS, "exit")
    assert process["steps"] == STEPS
    assert ("cannot be mapped" in job.stderr) == bool(variables)
    inside = graphwatch("memory", "--at", STEPS // 2, tmp_path)
    assert inside.returncode == 2 and "the size cap dropped" in inside.stderr
    views = [["memory"], ["memory", "--at", "peak"], ["graphs"], ["report", "--html", tmp_path / "page.html"]]
    for view in [*views, ["export", "--perfetto", "-o", tmp_path / "out"], ["diff", tmp_path]]:
        assert sanitized(*view, tmp_path).returncode == 0, view


def test_a_leak_keeps_its_line_its_rate_and_its_total(tmp_path):
    _, result = long_run(tmp_path, "leak")
    assert rules(result) == [("memory-growth", None)] and line("leak") in result.text
    assert result.alarms[0]["bytes_per_step"] == 128 << 10 and "3.7 GiB so far" in result.text
    (device,) = json.loads(graphwatch("memory", "--json", tmp_path).stdout)["processes"][0]["devices"]
    middle = device["by_step"]["points"][len(device["by_step"]["points"]) // 2]
    assert middle["allocated_bytes"] == pytest.approx(STEPS // 2 * (128 << 10), rel=0.2)


@pytest.mark.parametrize("leaks", [True, False], ids=["leak", "fixed"])
@pytest.mark.slow
def test_pytorch_past_the_cap(leaks, tmp_path):
    job = record(tmp_path, python("long_training.py", *([] if leaks else ["--fixed"])), SMALL)
    result = job.check("--allow-no-graphs")
    (process,) = result.json["processes"]
    assert job.files[0].stat().st_size <= CAP and "GRAPHWATCH_MAX_SIZE" in result.json["notices"][0]
    assert process["steps"] == pytest.approx(1000, abs=1)
    assert process["peak_allocated_bytes"] == int(job.stdout)
    assert (result.status, rules(result)) == ((1, [("memory-growth", None)]) if leaks else (0, [])), result.text
    assert (tagged_line(WORKLOADS / "long_training.py", "predictions") in result.text) == leaks
    (device,) = json.loads(graphwatch("memory", "--json", tmp_path).stdout)["processes"][0]["devices"]
    used = [point["used_bytes"] for point in device["by_step"]["points"]]
    assert used == sorted(used)


@pytest.mark.slow
def test_what_was_allocated_once_in_the_dropped_part_has_its_line_and_is_no_leak(tmp_path):
    _, result = long_run(tmp_path, "grow_once")
    assert (result.status, result.alarms) == (0, [])
    (device,) = json.loads(graphwatch("memory", "--json", "--at", "end", tmp_path).stdout)["processes"][0]["devices"]
    largest = device["at"]["sites"][0]
    assert largest["bytes"] == 30 << 30 and "report_block" in json.dumps(largest)


@pytest.mark.parametrize(
    ("scenario", "freed"),
    [("free_old", line("freed")), ("free_middle_aged", line("freed")), ("free_in_middle", "the size cap dropped")],
)
def test_a_stale_address_keeps_its_places(scenario, freed, tmp_path):
    _, result = long_run(tmp_path, scenario)
    assert rules(result) == [("stale-address", "unmapped")], result.text
    assert all(words in result.text for words in (line("allocated"), freed, line("replayed"))), result.text


@pytest.mark.slow
def test_an_update_in_the_dropped_part_counts(tmp_path):
    _, result = long_run(tmp_path, "update_away")
    assert (result.status, result.alarms) == (0, []), result.text


@pytest.mark.parametrize("scenario", ["rerecord", "replace"])
@pytest.mark.slow
def test_a_loop_keeps_its_whole_history(scenario, tmp_path):
    _, result = long_run(tmp_path, scenario, 20_000)
    assert rules(result) == [("unbounded-rerecord", "identical")], result.text
    assert "at every step, and each recording is replayed once" in result.text
    history = json.loads(graphwatch("graphs", "--json", tmp_path).stdout)["processes"][0]["history"]
    assert [entry["id"] for entry in history] == list(range(1, 20_001 + (scenario == "replace")))
    assert all(entry["step"] == pytest.approx(entry["id"], rel=0.005, abs=3) for entry in history)


@pytest.mark.slow
def test_a_history_that_does_not_fit_is_said_to_lack_recordings(tmp_path):
    _, result = long_run(tmp_path, "replace", 60_000)
    assert rules(result) == [("unbounded-rerecord", "identical")] and "also lacks some recordings" in result.text


@pytest.mark.slow
def test_ever_new_sizes_do_not_grow_the_shim(tmp_path):
    job, result = long_run(tmp_path, "ever_new_sizes")
    bare = facts(run(None, "longrun", str(STEPS), "ever_new_sizes"))
    assert facts(job)["peak_resident_bytes"] - bare["peak_resident_bytes"] < 16 << 20
    assert result.json["processes"][0]["peak_allocated_bytes"] == sum(512 * (50 * STEPS - i) for i in range(50))
    assert (result.status, result.alarms) == (0, [])


@pytest.mark.slow
def test_a_job_is_read_while_it_runs_and_after_it_is_killed(tmp_path):
    generator = random.Random(8)
    for attempt in range(3):
        traces, deadline = tmp_path / str(attempt), time.monotonic() + 60
        variables = environment(traces, **SMALL | (UNMAPPABLE if attempt % 3 == 2 else {}))
        with subprocess.Popen([PROGRAMS / "longrun", str(10**9), "healthy"], env=variables) as job:
            try:
                while "MAX_SIZE" not in (running := graphwatch("check", traces)).stdout:
                    assert time.monotonic() < deadline, running.stderr
                assert running.returncode == 3, running.stdout
                time.sleep(generator.random() / 10)
            finally:
                job.kill()
        result = check(traces)
        assert (result.status, result.alarms, len(result.json["doubts"])) == (3, [], 2), result.text
        assert check(traces, "--allow-unfinished").status == 0


@pytest.mark.slow
def test_a_hang_after_many_dropped_collectives(tmp_path):
    with Ranks(tmp_path / "faulty", "odd_late", 3, **SMALL) as ranks:
        ranks.wait_until(lambda text: "[collective-mismatch]" in text, *IMPATIENT)
    result = check(*IMPATIENT, tmp_path / "faulty")
    assert "collective 900,000 of rank 2 differs in size" in result.text and "MAX_SIZE" in result.text
    assert "dropped under the size cap" in graphwatch("ranks", "--all", tmp_path / "faulty").stdout
    result = check(run_to_end(tmp_path / "fixed", "odd_late fixed", 3, **SMALL))
    assert (result.status, result.alarms) == (0, []) and "cannot be compared" not in result.text


@pytest.mark.parametrize(("size", "words"), [("lots", "is not a size"), ("1k", "less than a trace needs")])
def test_a_size_that_will_not_do_is_said(size, words, tmp_path):
    job = run(tmp_path, "longrun", "50", "healthy", GRAPHWATCH_MAX_SIZE=size)
    assert job.stderr.count(words) == 1 and job.check().status == 0


def test_no_trace_goes_through_another_users_link_in_an_open_folder(tmp_path):
    (open_folder := tmp_path / "open").mkdir()
    open_folder.chmod(0o777)
    (target := tmp_path / "target").mkdir()
    (link := open_folder / "traces").symlink_to(target)
    run(link / "own", "longrun", "50", "healthy")
    assert [path.name for path in target.iterdir()] == ["own"]
    try:
        os.lchown(link, os.geteuid() + 1, -1)
    except PermissionError:
        pytest.skip("only root can make a link that is another user's")
    job = run(link / "planted", "longrun", "50", "healthy")
    assert "another user's symbolic link" in job.stderr and [path.name for path in target.iterdir()] == ["own"]
