"""Captures, graph contents, executables and eager kernels, from graphs.c."""

from collections import Counter

import pytest
from shim_harness import CHILD, COPY, HOST, KERNEL, MEMSET, Trace, facts, run


@pytest.fixture
def scenario(tmp_path):
    def record(name):
        job = run(tmp_path, "graphs", name)
        return facts(job), Trace(job)

    return record


def test_every_form_of_capture(scenario):
    told, trace = scenario("capture_forms")
    assert trace.fields("capture_begin", "stream", "mode") == [(told["stream"], mode) for mode in (0, 1, 2, 0, 2)]
    captures = trace.fields("capture_begin", "capture")
    assert len(set(captures) - {0}) == 5
    assert trace.fields("capture_end", "capture", "result") == [(capture, 0) for capture in captures]
    assert trace.fields("instantiate", "capture", "body") == [(capture, 1) for capture in captures]
    assert trace.fields("body", "nodes") == [0]


def test_broken_capture(scenario):
    told, trace = scenario("broken_capture")
    assert (told["allocation"], told["end"]) == (900, 901)
    assert trace.fields("call_failed", "call", "result") == [("cuMemAlloc_v2", 900), ("cuStreamEndCapture", 901)]
    assert trace.fields("capture_end", "result") == [901]
    assert trace.fields("eager_kernels", "count") == [1]


def test_every_form_of_instantiation(scenario):
    _, trace = scenario("instantiate_forms")
    (capture,) = trace.fields("capture_end", "capture")
    assert trace.fields("instantiate", "recording", "capture", "body") == [(n, capture, 1) for n in range(1, 6)]
    assert trace.fields("launch", "recording") == [5, 4, 3, 2, 1]
    assert trace.fields("epoch_end", "recordings", "launches") == [(5, 5)]


def test_kernel_arguments_by_pointers_and_by_whole_or_short_buffer(scenario):
    told, trace = scenario("kernels")
    assert trace.fields("kernel", "id", "name", "parameters_known") == [(1, "store", 1)]
    assert trace.fields("kernel_parameter", "offset", "size") == [(0, 8), (8, 24), (32, 4)]
    shape = [f"{part}_{axis}" for part in ("grid", "block") for axis in "xyz"]
    assert trace.fields("node", "kind", "kernel") == [(KERNEL, 1)] * 3
    assert trace.fields("node", *shape, "bytes")[0] == (2, 3, 4, 5, 6, 7, 128)
    assert trace.fields("node_scalar", "offset", "value") == [(32, 41)] * 2
    words = [(0, told["buffer"] + 4), (8, told["buffer"] + 512), (24, told["buffer"] + 1024)]
    expected = [(node, *word) for node, count in enumerate((3, 3, 2)) for word in words[:count]]
    assert trace.fields("node_address", "node", "offset", "address") == expected


def test_kernel_launched_by_its_library_handle(scenario):
    told, trace = scenario("library_kernel")
    assert trace.fields("kernel", "name", "parameters_known") == [("store", 1)]
    assert trace.fields("node_address", "offset", "address") == [(0, told["buffer"])]


def test_copies_memsets_and_host_functions(scenario):
    told, trace = scenario("transfers")
    buffer = told["buffer"]
    assert trace.fields("node", "kind", "bytes") == [(COPY, 100), (COPY, 200), (MEMSET, 300), (HOST, 0)]
    assert trace.fields("node_address", "node", "offset", "address") == [
        (0, 0, buffer + 2**20),
        (0, 8, buffer + 16),
        (1, 0, told["pinned"]),
        (1, 8, buffer),
        (2, 0, buffer + 64),
    ]


def test_child_graphs_are_read_in_place(scenario):
    told, trace = scenario("children")
    assert trace.fields("node", "kind") == [CHILD, CHILD, KERNEL]
    assert trace.fields("node_address", "node", "address") == [(2, told["buffer"] + 8)]
    assert trace.fields("instantiate", "capture") == [0]


def test_a_body_is_stored_once_unless_a_scalar_differs(scenario):
    told, trace = scenario("bodies")
    assert trace.fields("instantiate", "body") == [1, 1, 2]
    assert trace.fields("node_scalar", "value") == [7, 8]
    assert trace.fields("node_address", "address") == [told["buffer"] + offset for offset in (0, 2**20, 0)]


def test_updates(scenario):
    told, trace = scenario("updates")
    captures = trace.fields("capture_end", "capture")
    assert trace.fields("update", "recording", "capture", "body") == [(2, capture, 1) for capture in captures[1:]]
    assert trace.fields("node_address", "address") == [told["buffer"] + offset for offset in (0, 0, 4, 8, 0)]
    assert trace.fields("node_update", "recording", "node", "kernel") == [(2, 1, 1)]
    assert trace.fields("call_failed", "call", "result") == [("cuGraphExecUpdate_v2", told["refusal"])]


def test_reused_handles_get_new_ids(scenario):
    _, trace = scenario("destruction")
    assert trace.fields("launch", "recording") == trace.fields("executable_destroy", "recording") == [1, 2, 3]
    assert trace.fields("graph_destroy", "capture") == trace.fields("capture_begin", "capture")


def test_captured_kernels_are_not_counted_as_eager(scenario):
    _, trace = scenario("eager_beside_capture")
    order = [record.get("count", record["record"]) for record in trace.of("eager_kernels", "capture_begin", "launch")]
    assert order == [3, "capture_begin", 6, "launch", 3]
    assert trace.fields("body", "nodes") == [6]


def test_threads_that_capture_at_once_lose_nothing(scenario):
    told, trace = scenario("threads")
    assert sum(trace.fields("eager_kernels", "count")) == told["kernels"]
    assert 0.9 * told["kernels"] < sum(trace.fields("eager_sample", "weight")) <= told["kernels"]
    assert sorted(trace.fields("launch", "recording")) == list(range(1, told["recordings"] + 1))
    assert sorted(trace.fields("instantiate", "capture")) == sorted(trace.fields("capture_begin", "capture"))
    launches, thread = Counter(), None
    for record in trace.of("thread", "launch"):
        thread = record.get("id", thread)
        launches[thread] += record["record"] == "launch"
    assert list((+launches).values()) == [told["recordings"] // told["threads"]] * told["threads"]
