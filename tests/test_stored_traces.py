"""Traces from a real GPU. They hold the analyzer to hardware's behaviour, and every release to format version 1."""

import lzma

import pytest
from harness import ROOT, check

STORED = ROOT / "tests" / "traces"

# The rule and cause of the one alarm, the steps, recordings and launches, and something that the text must say.
EXPECTED = {
    "fsdp-losses": (("unbounded-rerecord", "moved-input"), (40, 313, 312), "512 B more stay alive after each step"),
    "fsdp-own-pool": (None, (100, 9, 792), "pass"),
    "adapter-swap": (("unbounded-rerecord", "moved-input"), (600, 31, 599), "likely, not proven"),
    "shapes": (("unbounded-rerecord", "shape"), (600, 86, 87), "shapes.py:"),
    "whole-step": (None, (50, 1, 50), "pass"),
}


def test_every_stored_trace_is_expected():
    assert {path.name.removesuffix(".gwt.xz") for path in STORED.glob("*.xz")} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_stored_trace(name, tmp_path):
    alarm, counts, words = EXPECTED[name]
    trace = tmp_path / f"{name}.gwt"
    trace.write_bytes(lzma.decompress((STORED / f"{name}.gwt.xz").read_bytes()))
    result = check(trace)
    (process,) = result.json["processes"]
    assert [(found["rule"], found["cause"]) for found in result.alarms] == ([alarm] if alarm else [])
    assert (process["steps"], process["recordings"], process["launches"]) == counts
    assert words in result.text and "damaged" not in result.text
