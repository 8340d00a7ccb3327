"""Graphs that are built by hand, nested, cloned or updated, from foreign_graphs.c."""

import pytest
from harness import source_of, tagged_line
from shim_harness import KERNEL, MEMSET, Trace, run

CONDITIONAL = 13


def line(tag):
    return tagged_line(source_of("foreign_graphs.c"), tag)


def play(traces, scenarios):
    return run(traces, "foreign_graphs", *scenarios.split())


def assert_passes(job):
    result = job.check()
    assert (result.status, result.alarms, job.stderr) == (0, [], ""), result.text


# What comes before the free and the replay, and the line that put the address into the graph.
STALE = {
    "kernel start": "kernel",
    "generic start": "generic",
    "packed_library_kernel start": "packed_library_kernel",
    "fill start": "fill",
    "copy start": "copy",
    "captured start": "captured",
    "kernel as_child as_child start": "kernel",
    "captured as_child start": "captured",
    "captured cloned start": "captured",
    "kernel as_child cloned cloned start": "kernel",
    "after_conditional start": "captured",
    "kernel start update_node update_node_back": "update_node_back",
    "kernel as_child start update_child update_child_back": "kernel",
    "kernel twin start update_node": "kernel",
    "kernel twin start disable": "kernel",
}


@pytest.mark.parametrize("making", STALE)
def test_a_stale_address_is_traced_to_the_line_that_made_its_node(tmp_path, making):
    (finding,) = play(tmp_path, f"{making} free_doomed replay").check().alarms
    (place,) = (place for place in finding["locations"] if place["role"] == "captured")
    assert (finding["rule"], f"foreign_graphs.c:{place['line']}") == ("stale-address", line(STALE[making]))


@pytest.mark.parametrize("making", STALE)
def test_the_same_graph_passes_while_its_memory_lives(tmp_path, making):
    assert_passes(play(tmp_path, f"{making} replay"))


@pytest.mark.parametrize(
    "scenarios",
    [
        "kernel start update_whole free_doomed replay",
        "kernel start update_node free_doomed replay",
        "kernel as_child start update_child free_doomed replay",
        "kernel start disable update_node_back free_doomed replay",
        "branch_not_taken start free_doomed replay",
        "branch_taken start replay",
        "patched_for_ever",
        "serve_by_updates",
        "bounded_cache",
    ],
)
def test_healthy(tmp_path, scenarios):
    assert_passes(play(tmp_path, scenarios))


def test_a_node_that_is_enabled_again_is_checked_again(tmp_path):
    result = play(tmp_path, "kernel start disable free_doomed replay enable replay").check()
    assert [finding["rule"] for finding in result.alarms] == ["stale-address"] and "from step 61 on" in result.text


def test_the_bodies_of_conditionals_are_read_in_place(tmp_path):
    nodes = Trace(play(tmp_path, "branch_taken start")).fields("node", "kind", "bytes")
    assert nodes == [(CONDITIONAL, 4), (CONDITIONAL, 2), (KERNEL, 0), (MEMSET, 64), (KERNEL, 0)]


def test_a_stale_address_in_a_branch_is_the_lead_after_a_fault(tmp_path):
    result = play(tmp_path, "branch_taken start free_doomed replay").check()
    assert [finding["rule"] for finding in result.alarms] == ["device-fault"]
    assert "a memset in a conditional node points to memory which was given back" in result.text


def test_updates_with_new_numbers_add_no_bodies(tmp_path):
    trace = Trace(play(tmp_path, "serve_by_updates"))
    assert len(trace.of("update")) == 60 * 24
    assert len(trace.of("body")) == len(trace.of("instantiate")) + 2


@pytest.mark.parametrize(
    ("scenario", "grows"),
    [("growing_cache", True), ("serve_and_keep_old", True), ("serve_with_every_update_refused", False)],
)
def test_executables_that_pile_up_or_are_never_updated_fail(tmp_path, scenario, grows):
    result = play(tmp_path, scenario).check()
    (finding,) = (finding for finding in result.alarms if finding["rule"] == "unbounded-rerecord")
    assert finding["executables_alive"] == (60 if grows else 1)
    assert ("whatever keeps them only grows" in result.text) == grows
