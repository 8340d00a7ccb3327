"""NVTX: the program's ranges in the trace, the user's own tool behind the shim, and steps on request."""

import json
import shutil

import pytest
from harness import PROGRAMS, graphwatch, python, record
from shim_harness import facts, run

TOOL = {"NVTX_INJECTION64_PATH": PROGRAMS / "libnvtx_tool.so"}
STEPS, MICRO_BATCHES = 20, 3
EVERY_FORM = [
    ("mark", "", "plain"),
    ("mark", "", "wide é€😀"),
    ("mark", "", ""),
    ("range_begin", "loader", "read"),
    ("range_begin", "codec", "decode"),
    ("range_end", "loader", ""),
    ("range_end", "codec", ""),
    ("range_begin", "loader", "request"),
    ("range_end", "loader", ""),
    ("range_begin", "", "handed over"),
    ("range_end", "", ""),
]


def events(job):
    found = job.records("mark", "range_begin", "range_end")
    return [(event["record"], event["domain"] or "", event.get("name") or "") for event in found]


def only_process(*arguments):
    result = graphwatch(*arguments, "--json")
    (process,) = json.loads(result.stdout)["processes"]
    return process


def labels(traces):
    return [recording["range"] for recording in only_process("graphs", traces)["history"]]


def live_blocks(traces):
    (device,) = only_process("memory", "--at", "end", traces)["devices"]
    return {site["range"]: site["blocks"] for site in device["at"]["sites"]}


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    return run(tmp_path_factory.mktemp("training"), "ranges", "open_main", "set_up", "train")


@pytest.mark.parametrize("variables", [{}, TOOL, TOOL | {"TOOL_DECLINES": 1}], ids=["alone", "tool", "tool-declines"])
def test_every_form_is_recorded(tmp_path, variables):
    assert events(run(tmp_path, "ranges", "set_up", "open_main", "every_form", **variables))[1:] == EVERY_FORM


def test_the_users_tool_loses_nothing(tmp_path):
    bare, traced = (run(traces, "ranges", "open_main", "set_up", "every_form", **TOOL) for traces in (None, tmp_path))
    assert traced.stdout == bare.stdout
    wanted = {"level=0", "tool: push codec: decode", "tool: thread default: trainer", "tool: extension default: "}
    assert wanted <= set(traced.stdout.splitlines())


def test_recordings_and_faults_show_in_the_users_tool(tmp_path):
    job = run(tmp_path, "ranges", "set_up", "break_capture", "fault", **TOOL)
    calls = [line.removeprefix("tool: ").split(" graphwatch: ") for line in job.stdout.splitlines()]
    begun = [text for call, text in calls if call == "start"]
    assert begun[:-1] == ["capture", "broken capture: error 901", "capture", "instantiate", "recording 1"]
    assert begun[-1].startswith("fault: ") and "error 700" in begun[-1]
    assert sorted(begun) == sorted(text for call, text in calls if call == "end")
    assert events(job) == []


def test_a_process_without_cuda_is_unchanged(tmp_path):
    assert facts(run(tmp_path, "ranges", "open_main", "every_form")) == facts(run(None, "ranges", "open_main"))
    assert run(tmp_path, shutil.which("env")).stdout.count("NVTX") == run(None, shutil.which("env")).stdout.count(
        "NVTX"
    )
    assert list(tmp_path.iterdir()) == []


def test_it_can_be_switched_off(tmp_path):
    job = run(tmp_path, "ranges", "set_up", "every_form", "rerecord", GRAPHWATCH_NVTX=0, **TOOL)
    assert events(job) == [] and "tool: mark" in job.stdout and "graphwatch" not in job.stdout


def test_ranges_label_recordings_and_allocations(training):
    assert labels(training.traces) == ["main > warm-up", "main > step 7 > step logging"]
    assert live_blocks(training.traces) == {"main": 1, "main > step # > step logging": STEPS}
    assert "in main > warm-up" in graphwatch("graphs", training.traces).stdout
    assert "[main > step # > step logging]" in graphwatch("memory", "--at", "end", training.traces).stdout


def test_a_finding_names_the_range(tmp_path):
    assert "first in the range step 1" in run(tmp_path, "ranges", "set_up", "rerecord").check().text


@pytest.mark.parametrize(("ending", "rule"), [([], "memory-growth"), (["run_out"], "out-of-memory")])
def test_a_finding_about_memory_names_the_range(tmp_path, ending, rule):
    result = run(tmp_path, "ranges", "set_up", "leak", *ending, status=len(ending)).check()
    (finding,) = (finding for finding in result.alarms if finding["rule"] == rule)
    assert "in the range batch #" in [detail["text"].strip() for detail in finding["details"]]


def test_a_child_forked_before_cuda_keeps_its_ranges(tmp_path):
    run(tmp_path, "ranges", "open_main", "go_on_in_child", "set_up", "train")
    assert labels(tmp_path)[0] == "main > warm-up"


@pytest.mark.slow
def test_ranges_outlast_epochs_and_any_number_of_names(tmp_path):
    run(tmp_path, "ranges", "open_main", "set_up", "many_names", "train")
    assert labels(tmp_path) == ["main > warm-up", "main > step 7 > step logging"]
    assert only_process("check", "--step-range", "main", tmp_path)["steps"] == 1
    dump = graphwatch("dump", tmp_path).stdout
    assert dump.count("open_range") > 1 and dump.count(" string ") < 5000


def test_ranges_that_are_never_popped_do_no_harm(tmp_path):
    run(tmp_path, "ranges", "set_up", "never_pop", "train")
    assert labels(tmp_path)[0] == "... > leak 2997 > leak 2998 > leak 2999 > warm-up"


@pytest.mark.parametrize("pattern", ["step *", "tick"])
def test_steps_come_from_ranges_only_on_request(training, pattern):
    assert only_process("check", training.traces)["steps"] == STEPS * MICRO_BATCHES
    process = only_process("check", "--step-range", pattern, training.traces)
    assert (process["steps"], process["steps_from"]) == (STEPS, "NVTX ranges")
    history = only_process("graphs", "--step-range", pattern, training.traces)["history"]
    assert [recording["step"] for recording in history] == [1, 7]
    statuses = [training.check("--step-range", pattern, "--no-recordings-after", step).status for step in (6, 7)]
    assert statuses == [1, 0]


def test_a_loop_is_found_in_steps_from_ranges(tmp_path):
    (finding,) = run(tmp_path, "ranges", "set_up", "rerecord").check("--step-range", "step*").alarms
    assert (finding["rule"], finding["steps"]) == ("unbounded-rerecord", list(range(1, STEPS + 1)))


def test_a_step_range_that_matches_nothing_is_refused_with_the_names(training):
    result = graphwatch("check", "--step-range", "step", training.traces)
    assert result.returncode == 2 and "'main', 'warm-up', 'tick', 'step 1'" in result.stderr


@pytest.mark.slow
def test_pytorch_pypi_and_nccl_are_recorded_with_no_set_up(tmp_path):
    job = record(tmp_path, python("annotated.py"))
    assert {("range_begin", "NCCL", "ncclGroupStart"), ("mark", "app", "done")} <= set(events(job))
    assert labels(tmp_path) == ["app:run > capture"]
    assert live_blocks(tmp_path)["app:run > iteration # > backward"] >= 1
    assert only_process("check", "--step-range", "iteration *", tmp_path)["steps"] == 12
