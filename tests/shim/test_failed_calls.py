"""Broken captures, faults, waits and stray work, from captures.c and failed_calls.c."""

import signal

import pytest
from shim_harness import Trace, facts, run

ILLEGAL_ADDRESS, INVALIDATED = 700, 901

# The first call to fail, its error, whether its stream is in the capture, and what ending the captures gives.
BREAKS = {
    "synchronize_stream": ("cuStreamSynchronize", 900, True, [INVALIDATED]),
    "synchronize_context": ("cuCtxSynchronize", 900, False, [INVALIDATED]),
    "unsafe_call": ("cuMemAlloc_v2", 900, False, [INVALIDATED]),
    "other_thread": ("cuMemHostAlloc", 900, False, [INVALIDATED]),
    "unjoined": ("cuStreamEndCapture", 904, True, [904]),
    "outside_event": ("cuStreamWaitEvent", 905, True, [INVALIDATED]),
    "legacy_stream": ("cuMemsetD32Async", 906, False, [INVALIDATED]),
    "begin_on_legacy": ("cuStreamBeginCapture_v2", 900, False, []),
    "captured_event": ("cuEventQuery", 907, False, [INVALIDATED]),
    "wrong_thread": ("cuStreamEndCapture", 908, True, [908]),
    "unmatched": ("cuStreamEndCapture", 903, True, [903]),
    "merge": ("cuStreamWaitEvent", 902, True, [INVALIDATED] * 2),
}


@pytest.fixture
def scenario(tmp_path):
    def record(*names, **settings):
        job = run(tmp_path, "failed_calls", *names, **settings)
        return facts(job), Trace(job)

    return record


@pytest.mark.parametrize("name", BREAKS)
def test_the_call_that_breaks_a_capture_is_the_first_failure(tmp_path, name):
    call, result, in_capture, endings = BREAKS[name]
    trace = Trace(run(tmp_path, "captures", "never_ended_fixed", name))
    captures = trace.fields("capture_begin", "capture")[1:]
    first, *later = trace.of("call_failed")
    assert (first["call"], first["result"], first["capture"]) == (call, result, captures[0] if in_capture else 0)
    assert trace.stack(first["stack"])
    assert trace.fields("capture_end", "capture", "result")[1:] == list(zip(captures, endings, strict=True))
    assert all(echo["capture"] in captures for echo in later if echo["result"] == INVALIDATED)


@pytest.mark.parametrize("name", [*BREAKS, "never_ended"])
def test_the_fixed_twin_replays_and_nothing_fails(tmp_path, name):
    trace = Trace(run(tmp_path, "captures", f"{name}_fixed"))
    assert trace.of("call_failed", "uncaptured_work") == []
    assert trace.fields("launch", "recording") == [1] * 20


def test_a_fork_is_recorded_and_a_join_is_not(tmp_path):
    trace = Trace(run(tmp_path, "captures", "unjoined_fixed"))
    ((capture, origin),) = trace.fields("capture_begin", "capture", "stream")
    ((joined, stream),) = trace.fields("capture_fork", "capture", "stream")
    assert joined == capture
    assert stream != origin


def test_the_first_fault_is_told_once_and_survives_an_abort(tmp_path):
    job = run(tmp_path, "failed_calls", "stale_replay", "wait_for_stream", "crash", status=-signal.SIGABRT)
    trace = Trace(job)
    (fault,) = trace.of("fault")
    assert (fault["call"], fault["result"]) == ("cuStreamSynchronize", ILLEGAL_ADDRESS)
    assert fault["name"] == "an illegal memory access was encountered"
    assert "[CUDA][E]" in fault["log"].splitlines()[-1]
    assert 0 < len(trace.of("call_failed")) < 100
    assert trace.of("synchronized", "recent_kernel") == []
    (line,) = job.stderr.splitlines()
    for part in ("the device has faulted", fault["name"], fault["call"], f"graphwatch check {tmp_path}"):
        assert part in line


@pytest.mark.parametrize(
    ("wait", "call"),
    [("wait_for_context", "cuCtxSynchronize"), ("poll_stream", "cuStreamQuery"), ("read_back", "cuMemcpyDtoHAsync_v2")],
)
@pytest.mark.standin
def test_a_fault_is_caught_wherever_it_surfaces(scenario, wait, call):
    _, trace = scenario("freed_store", wait, SIM_LAG=1)
    assert trace.fields("fault", "call", "result") == [(call, ILLEGAL_ADDRESS)]
    assert trace.fields("call_failed", "call") == [call]
    assert trace.fields("recent_kernel", "name") == ["store"]


def test_a_fault_lists_the_kernels_that_no_wait_covers(scenario):
    told, trace = scenario("kernels_on_two_streams", "null_store", "wait_for_context")
    streams = [told[name] for name in ["stream"] * 3 + ["side"] * 2 + ["stream"]]
    assert trace.fields("recent_kernel", "name", "stream") == [("store", stream) for stream in streams]


def test_a_fault_lists_only_the_newest_kernels(scenario):
    told, trace = scenario("many_kernels", "null_store", "wait_for_context")
    assert trace.fields("recent_kernel", "stream") == [told["side"]] * 15 + [told["stream"]]


def test_a_wait_is_recorded_only_if_it_covers_a_new_graph_launch(scenario):
    told, trace = scenario("waits", SIM_LAG=1)
    assert trace.fields("synchronized", "whole_context", "stream") == [(0, told["stream"])] * 2 + [(1, 0)]
    assert trace.of("call_failed") == []


def test_only_pageable_copies_in_graphs_are_recorded(scenario):
    told, trace = scenario("host_copies")
    (capture,) = trace.fields("capture_begin", "capture")
    expected = [(capture, 100, 1), (capture, 200, 0), (0, 50, 1)]
    assert trace.fields("pageable_copy", "capture", "bytes", "is_source") == expected
    assert set(trace.fields("pageable_copy", "address")) == {told["pageable"]}


def test_work_beside_a_capture_is_recorded_unless_the_thread_is_relaxed(scenario):
    told, trace = scenario("stray_work")
    (capture,) = trace.fields("capture_begin", "capture")
    expected = [(capture, told["side"], what) for what in ("store", "copy", "memset")]
    assert trace.fields("uncaptured_work", "capture", "stream", "what") == expected


def test_stray_work_is_bounded_in_each_capture(scenario):
    _, trace = scenario("much_stray_work", "much_stray_work")
    first, second = trace.fields("capture_begin", "capture")
    assert trace.fields("uncaptured_work", "capture") == [first] * 32 + [second] * 32


def test_each_node_tells_where_it_was_captured_or_updated(scenario):
    _, trace = scenario("patched_nodes")
    assert trace.fields("node_origin", "node") == [0, 2, 3] * 2
    assert len(set(trace.fields("node_origin", "stack")) - {0}) == 6


def test_a_node_update_follows_its_new_addresses(scenario):
    told, trace = scenario("patched_nodes")
    assert trace.fields("node_update", "node", "kernel") == [(1, 0), (3, 0), (4, 1)]
    moved = [(node, address - told["buffer"]) for node, address in trace.fields("node_address", "node", "address")]
    assert moved[-4:] == [(0, 1024), (2, 2048), (2, 64), (3, 4096)]
    order = [record["record"] for record in trace.of("node_address", "node_update")]
    assert order[-2:] == ["node_address", "node_update"]
