"""The driver's allocations, from tests/programs/allocations.c."""

import pytest
from shim_harness import MANAGED, MAPPING, PHYSICAL, PINNED_HOST, PLAIN, RESERVATION, STREAM_ORDERED, Trace, facts, run

MIB = 2**20


@pytest.fixture
def scenario(tmp_path):
    def record(name):
        job = run(tmp_path, "allocations", "set_up", name)
        trace = Trace(job)
        trace.records.remove(trace.of("allocate")[0])  # the fixture's buffer
        return facts(job), trace

    return record


def test_plain_pitched_managed_and_pinned(scenario):
    told, trace = scenario("simple")
    expected = [
        (PLAIN, told["plain"], 1001),
        (PLAIN, told["pitched"], 3 * told["pitch"]),
        (MANAGED, told["managed"], 1003),
        (PINNED_HOST, told["host"], 1004),
        (PINNED_HOST, told["pinned"], 1005),
    ]
    assert trace.fields("allocate", "kind", "address", "size") == expected
    assert trace.fields("release", "kind", "address") == [allocation[:2] for allocation in expected]
    assert set(trace.fields("allocate", "device", "by_nccl")) == {(0, 0)}


def test_stream_ordered(scenario):
    told, trace = scenario("stream_ordered")
    first, second, stream = told["first"], told["second"], told["stream"]
    assert trace.fields("allocate", "address", "size", "stream") == [(first, 2001, stream), (second, 2002, stream)]
    assert trace.fields("release", "address", "stream") == [(first, stream), (second, 0)]
    assert trace.fields("allocate", "kind") == trace.fields("release", "kind") == [STREAM_ORDERED] * 2


def test_virtual_memory_with_two_mappings_unmapped_at_once(scenario):
    told, trace = scenario("mapped")
    base, low, high = told["base"], told["low"], told["high"]
    assert trace.fields("allocate", "kind", "address", "size", "physical") == [
        (RESERVATION, base, 8 * MIB, 0),
        (PHYSICAL, low, 2 * MIB, 0),
        (PHYSICAL, high, 4 * MIB, 0),
        (MAPPING, base, 2 * MIB, low),
        (MAPPING, base + 2 * MIB, 4 * MIB, high),
    ]
    assert trace.fields("release", "kind", "address") == [
        (PHYSICAL, low),
        (MAPPING, base),
        (MAPPING, base + 2 * MIB),
        (PHYSICAL, high),
        (RESERVATION, base),
    ]


def test_refused_calls_leave_memory_as_it_was(scenario):
    told, trace = scenario("refused")
    failures = [("cuMemAlloc_v2", told["too_much"]), ("cuMemFreeHost", told["wrong_kind"])]
    assert trace.fields("call_failed", "call", "result") == failures
    changes = [(record["record"], int(record["address"], 16)) for record in trace.of("allocate", "release")]
    assert changes == [("release", told["buffer"]), ("allocate", told["buffer"])]
