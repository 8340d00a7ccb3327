"""The driver's allocations, from allocations.c and sharing.c."""

import pytest
from shim_harness import (
    GRAPH,
    IMPORTED,
    MANAGED,
    MAPPING,
    PHYSICAL,
    PHYSICAL_HOST,
    PINNED_HOST,
    PLAIN,
    RESERVATION,
    STREAM_ORDERED,
    Trace,
    facts,
    run,
)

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


def changes_of(trace):
    return [(record["record"], record["kind"]) for record in trace.of("allocate", "release")]


def test_registered_memory_is_pinned(scenario):
    told, trace = scenario("registered")
    assert trace.fields("allocate", "kind", "address", "size") == [(PINNED_HOST, told["memory"], 8192)]
    assert trace.fields("release", "kind", "address") == [(PINNED_HOST, told["memory"])]


def test_physical_memory_on_the_host(scenario):
    told, trace = scenario("physical_on_host")
    expected = [(PHYSICAL_HOST, 0), (RESERVATION, 0), (MAPPING, told["handle"])]
    assert trace.fields("allocate", "kind", "physical") == expected
    assert trace.fields("release", "kind", "address") == [(PHYSICAL_HOST, told["handle"])]


def test_a_handle_is_released_once_with_its_last_reference(scenario):
    _, trace = scenario("retained")
    mapping = [("allocate", RESERVATION), ("allocate", MAPPING)]
    assert changes_of(trace) == [("allocate", PHYSICAL), *mapping, *mapping, ("release", PHYSICAL), *mapping]


@pytest.mark.standin  # a real card is full for a moment, which would starve the tests beside this one
def test_running_out_is_recorded_after_a_fresh_sample(scenario):
    told, trace = scenario("too_much_of_each")
    expected = [(kind, told["size"]) for kind in (PLAIN, PLAIN, PHYSICAL, STREAM_ORDERED)]
    assert trace.fields("allocation_failed", "kind", "size") == expected
    assert trace.fields("call_failed", "result")[4:] == [told["invalid"]]
    order = [record["record"] for record in trace.of("device_memory", "allocation_failed")]
    assert order[-8:] == ["device_memory", "allocation_failed"] * 4


@pytest.mark.parametrize("how", ["captured_nodes", "built_nodes"])
def test_allocation_nodes_take_memory_from_launch_to_trim(scenario, how):
    told, trace = scenario(how)
    first, second = (GRAPH, told["first"]), (GRAPH, told["second"])
    assert trace.fields("allocate", "kind", "address", "size") == [(*first, 3 * MIB), (*second, 5 * MIB)]
    assert trace.fields("release", "kind", "address") == [first, second]
    reserved = trace.fields("device_memory", "graph_reserved")
    assert (reserved[0], max(reserved), reserved[-1]) == (0, told["reserved"], 0)
    assert told["reserved"] >= 8 * MIB


@pytest.mark.standin
def test_memory_belongs_to_its_own_device_not_the_threads(scenario):
    told, trace = scenario("other_devices")
    placed = [row for row in trace.fields("allocate", "kind", "device") if row[0] != RESERVATION]
    assert placed == [(STREAM_ORDERED, 1), (STREAM_ORDERED, 2), (PHYSICAL, 3), (MAPPING, 3), (GRAPH, 1)]
    assert trace.fields("allocation_failed", "device") == [1]
    assert set(trace.fields("device_memory", "device", "pool_reserved")) == {(0, 0), (1, 32 * MIB)}, "2 and 3 are idle"
    assert len({trace.properties[f"device.{device}.uuid"] for device in range(4)}) == 4
    assert told["context_kept"]


def test_a_destroyed_context_takes_its_own_memory_only(scenario):
    told, trace = scenario("context_destroyed")
    assert sorted(trace.fields("release", "kind", "address")) == [(PLAIN, told["plain"]), (PINNED_HOST, told["pinned"])]


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (["reset"], ["release"]),
        (["let_go"], []),
        (["let_go", "set_up"], ["release", "allocate"]),
        (["set_up"], ["allocate"]),
    ],
    ids=["reset", "released_on_the_way_out", "released_and_retained", "retained_twice"],
)
def test_the_end_of_a_primary_context(tmp_path, steps, expected):
    trace = Trace(run(tmp_path, "allocations", "set_up", *steps))
    assert changes_of(trace)[1:] == [(change, PLAIN) for change in expected]


def test_imports_are_another_processs_memory(tmp_path):
    job = run(tmp_path, "sharing")
    told = facts(job)
    trace = Trace(job, told["pid"])
    imports = [(told["opened"], 4 * MIB), (told["mapped"], 6 * MIB), (told["pooled"], 8 * MIB)]
    allocations = trace.fields("allocate", "kind", "address", "size")[1:]
    assert [row for row in allocations if row[0] != RESERVATION] == [(IMPORTED, *row) for row in imports]
    assert trace.fields("release", "kind", "address") == [(IMPORTED, address) for address, _ in reversed(imports)]
