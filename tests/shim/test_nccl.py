"""NCCL, loaded locally. One GPU cannot hold a communicator of four ranks."""

import pytest
from harness import PROGRAMS
from shim_harness import MAPPING, PHYSICAL, RESERVATION, Trace, facts, run

pytestmark = pytest.mark.standin

INT8, INT64, FLOAT16, FLOAT32 = 0, 4, 6, 7
PRODUCT, MAXIMUM = 1, 2


@pytest.fixture(scope="module")
def collectives(tmp_path_factory):
    traces = tmp_path_factory.mktemp("nccl")
    job = run(
        traces, "host", PROGRAMS / "libcollectives.so", "run_collectives", SIM_NCCL_VERSION=22703, SIM_NCCL_ALONE=1
    )
    return facts(job), Trace(job)


def test_each_call_is_recorded_once_though_nccl_calls_itself(collectives):
    told, trace = collectives
    source, target = told["source"], told["target"]
    assert trace.fields("collective", "call", "count", "type", "operation", "peer", "source", "target") == [
        ("ncclAllReduce", 10, FLOAT32, MAXIMUM, 0, source, target),
        ("ncclBcast", 11, INT64, 0, 3, source, source),
        ("ncclSend", 12, INT8, 0, 1, source, 0),
        ("ncclRecv", 13, INT8, 0, 3, 0, target),
        ("ncclReduce", 14, FLOAT16, PRODUCT, 1, source, target),
        ("ncclAllGather", 15, FLOAT32, 0, 0, source, target),
        ("ncclSend", 16, INT8, 0, 99, source, 0),
    ]
    assert trace.fields("call_failed", "call", "result") == [("ncclSend", told["refusal"])]


def test_communicator_and_version(collectives):
    told, trace = collectives
    assert trace.fields("communicator", "handle", "rank", "size") == [(told["communicator"], 2, 4)]
    assert set(trace.fields("collective", "communicator")) == {told["communicator"]}
    assert trace.properties["nccl"] == "2.27.3"


def test_captured_collective_names_its_capture_and_holds_its_buffers(collectives):
    told, trace = collectives
    (capture,) = trace.fields("instantiate", "capture")
    assert [row for row in trace.fields("collective", "call", "capture") if row[1]] == [("ncclAllGather", capture)]
    assert trace.fields("kernel_parameter", "size") == [4096]
    assert trace.fields("node_address", "address")[-2:] == [told["source"], told["target"]]


def test_only_nccls_own_allocations_are_tagged(collectives):
    _, trace = collectives
    assert trace.fields("allocate", "by_nccl") == [0, 1, 1, 0]


def test_memory_from_nccls_allocator_is_tagged_and_outlives_a_retained_handle(tmp_path):
    trace = Trace(run(tmp_path, "host", PROGRAMS / "libcollectives.so", "use_allocator"))
    assert trace.fields("allocate", "kind", "by_nccl")[1:] == [(PHYSICAL, 1), (RESERVATION, 1), (MAPPING, 1)]
    assert trace.fields("release", "kind") == [MAPPING, PHYSICAL, RESERVATION]
