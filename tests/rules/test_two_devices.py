"""A wait for one of a process's devices says nothing of the work on another."""

import pytest
from shim_harness import run

pytestmark = pytest.mark.standin
WAITS = ["wait_for_first", "wait_for_firsts_stream", "name_first_in_wait"]


def failing(traces, *scenarios):
    return run(traces, "two_devices", *scenarios, "wait_for_second", status=1).check()


@pytest.mark.parametrize("wait", WAITS)
def test_a_replay_on_the_other_device_is_still_in_flight(tmp_path, wait):
    result = failing(tmp_path, "break_graph", wait)
    assert [(alarm["rule"], alarm["error"]) for alarm in result.alarms] == [("stale-address", 700)], result.text


@pytest.mark.parametrize("wait", WAITS)
def test_a_kernel_on_the_other_device_is_still_in_flight(tmp_path, wait):
    result = failing(tmp_path, "run_graph", "wait_for_second", "break_kernel", wait)
    assert [alarm["rule"] for alarm in result.alarms] == ["device-fault"]
    assert "kernel store" in result.text and "0 graphs" in result.text, result.text
