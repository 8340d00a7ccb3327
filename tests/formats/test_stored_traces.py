"""Stored traces hold every release to each format version. Those of version 1 come from a real GPU, and so also hold
the analyzer to hardware's behaviour. Those named for a later version come from the stand-in."""

import json

import pytest
from harness import check, graphwatch
from ranks_harness import IMPATIENT
from stored import NAMES, stored_trace, stored_traces

# The rule and cause of the one alarm, the steps, recordings and launches, and something that the text must say.
PROCESSES = {
    "fsdp-losses": (("unbounded-rerecord", "moved-input"), (40, 313, 312), "512 B more stay alive after each step"),
    "fsdp-own-pool": (None, (100, 9, 792), "pass"),
    "adapter-swap": (("unbounded-rerecord", "moved-input"), (600, 31, 599), "likely, not proven"),
    "shapes": (("unbounded-rerecord", "shape"), (600, 86, 87), "shapes.py:"),
    "whole-step": (None, (50, 1, 50), "pass"),
    "leak-expandable": (("memory-growth", None), (200, 0, 0), "1.0 MiB a step"),
    "freed-workspace": (("stale-address", "unmapped"), (51, 1, 51), "freed_workspace.py:14"),
    "pinning-thread": (("broken-capture", "other-thread"), (0, 0, 0), "cuMemHostAlloc failed with error 900"),
    "fault-through-struct": (("device-fault", None), (40, 2, 41), "argument 1 of scatter is a struct"),
    "version-2-killed": (None, (6, 1, 6), "killed"),
    "version-3-killed": (None, (6, 1, 6), "killed"),
    "version-2-out-of-memory": (("out-of-memory", "leak"), (48, 0, 0), "32.0 MiB a step"),
    "version-2-capped": (("stale-address", "unmapped"), (12000, 2, 12000), "GRAPHWATCH_MAX_SIZE"),
}

# Several ranks, in a folder each.
JOBS = {
    "odd-replay": (("collective-mismatch", "size"), "collective 53 of rank 2"),
    "opposite-order": (("collective-stall", "deadlock"), "opposite order"),
    "absent-rank": (("collective-stall", "absent"), "rank 2 never got to collective 81"),
    "kept-graph": (("graph-outlives-communicator", None), "ncclCommFinalize never returns"),
    "version-2-fsdp": (("unbounded-rerecord", "moved-input"), "512 B more stay alive after each step"),
    "version-3-fsdp": (("unbounded-rerecord", "moved-input"), "512 B more stay alive after each step"),
}


def assert_diagnosis(result, alarm, words):
    assert [(found["rule"], found["cause"]) for found in result.alarms] == ([alarm] if alarm else [])
    assert words in result.text and "damaged" not in result.text


def test_every_stored_trace_is_expected():
    assert set(NAMES) == {*PROCESSES, *JOBS}


@pytest.mark.parametrize("name", PROCESSES)
def test_stored_trace(name, tmp_path):
    alarm, counts, words = PROCESSES[name]
    result = check(stored_trace(name, tmp_path))
    (process,) = result.json["processes"]
    assert (process["steps"], process["recordings"], process["launches"]) == counts
    assert_diagnosis(result, alarm, words)


@pytest.mark.parametrize("name", JOBS)
def test_stored_job(name, tmp_path):
    traces = stored_traces(name, tmp_path)
    result = check(*IMPATIENT, tmp_path)
    assert len(result.json["processes"]) == len(traces) > 1
    assert_diagnosis(result, *JOBS[name])


def test_what_is_shown_as_fullest_is_not_below_the_end(tmp_path):
    """On the real card, code went on being loaded after the most was in use."""
    trace = stored_trace("whole-step", tmp_path)
    (device,) = json.loads(graphwatch("memory", "--json", trace).stdout)["processes"][0]["devices"]
    assert device["peak"]["used_bytes"] < device["final"]["used_bytes"] <= device["fullest"]["used_bytes"]
    assert "fullest (" in graphwatch("memory", trace).stdout
