"""One fault gets one finding, but a finding that is ignored hides no other."""

import pytest
from harness import PROGRAMS, check, graphwatch, record
from stored import stored_summaries, stored_trace


def rules_with(source, *ignored):
    result = check("--allow-no-graphs", *(f"--ignore={rule}" for rule in ignored), source)
    assert result.status == 1 or not result.alarms, result.text
    return [alarm["rule"] for alarm in result.alarms]


@pytest.mark.parametrize("form", ["trace", "summary", "released summary"])
def test_ignoring_the_out_of_memory_shows_the_leak_behind_it(form, tmp_path):
    source = stored_trace("version-2-out-of-memory", tmp_path)
    if form == "summary":
        assert graphwatch("summarize", "-o", tmp_path / "summary", source).returncode == 0
        source = tmp_path / "summary"
    elif form == "released summary":
        (source,) = stored_summaries("version-2-out-of-memory", tmp_path)
    assert rules_with(source) == rules_with(source, "out-of-memory:elsewhere.py") == ["out-of-memory"]
    assert rules_with(source, "out-of-memory") == ["memory-growth"]
    assert rules_with(source, "out-of-memory:out_of_memory.py") == ["memory-growth"]
    assert rules_with(source, "memory-growth") == ["out-of-memory"]
    assert rules_with(source, "out-of-memory", "memory-growth") == []


def test_ignoring_a_stale_address_shows_the_fault_that_it_explained(tmp_path):
    record(tmp_path, [PROGRAMS / "stale", "kernel_argument"], status=None)
    assert rules_with(tmp_path) == ["stale-address"]
    assert rules_with(tmp_path, "stale-address") == ["device-fault"]
