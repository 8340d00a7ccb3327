"""The driver's own figures, from samples.c. Exact ones need a card that nobody else uses."""

import re
from itertools import groupby

import pytest
from shim_harness import Trace, facts, run

MIB = 2**20


@pytest.fixture
def scenario(tmp_path):
    def record(*names, **settings):
        job = run(tmp_path, "samples", *names, **settings)
        return facts(job), Trace(job)

    return record


def test_the_first_allocation_is_followed_by_a_sample(scenario):
    told, trace = scenario("set_up", "figures")
    allocation, sample = trace.of("allocate", "device_memory")
    assert allocation["size"] < sample["used"] < sample["total"] == told["total"]
    assert (sample["pool_reserved"], sample["graph_reserved"]) == (0, 0)
    assert re.fullmatch(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", trace.properties["device.0.uuid"])


@pytest.mark.standin
def test_used_memory_counts_the_context_and_other_processes(scenario):
    told, trace = scenario("set_up", "figures", SIM_OTHER_MIB=1000)
    assert trace.fields("device_memory", "used") == [told["used"]] == [(1000 + 300 + 4) * MIB]


def test_pools_are_followed_as_they_grow_die_and_are_trimmed(scenario):
    told, trace = scenario("set_up", "two_pools", "log_size")
    reserved = [size for size, _ in groupby(trace.fields("device_memory", "pool_reserved"))]
    assert reserved == [0, told["standard"], told["standard"] + told["own"], told["standard"], 0]
    assert told["log_size"] == 0


def test_a_pool_that_grows_again_into_the_same_pages_is_followed(scenario):
    told, trace = scenario("set_up", "two_pools", "two_pools")
    reserved = [size for size, _ in groupby(trace.fields("device_memory", "pool_reserved"))]
    assert reserved == [0, *2 * [told["standard"], told["standard"] + told["own"], told["standard"], 0]]


def test_instantiation_is_followed_by_a_sample_and_costs_host_memory(scenario):
    _, trace = scenario("set_up", "executable")
    order = [record["record"] for record in trace.of("instantiate", "executable_destroy", "device_memory")]
    assert order[-4:] == ["instantiate", "device_memory", "executable_destroy", "device_memory"]
    assert MIB < trace.fields("instantiate", "host_bytes")[0] < 500 * MIB


@pytest.mark.standin
def test_an_executable_leaves_its_device_memory_to_the_next(scenario):
    told, trace = scenario("set_up", "executable", "executable")
    assert trace.fields("instantiate", "device", "device_bytes") == [(0, 8 * MIB), (0, told["cost"])]
    assert (told["cost"], told["left"]) == (0, 0)
    before, *after = trace.fields("device_memory", "used")
    assert after == [before + 8 * MIB] * 4


@pytest.mark.standin
@pytest.mark.parametrize("threads", ["one_thread", "two_threads"])
def test_samples_agree_with_the_records_before_them_and_thin_out(scenario, threads):
    _, trace = scenario("set_up", threads)
    live, unexplained = {}, []
    for record in trace.of("allocate", "release", "device_memory"):
        if record["record"] == "allocate":
            live[record["address"]] = record["size"]
        elif record["record"] == "release":
            del live[record["address"]]
        else:
            unexplained.append(record["used"] - sum(live.values()))
    assert len(set(unexplained)) == 1
    assert len(unexplained) <= 514 + trace.records[-1]["time"] / 10_000
    assert threads == "two_threads" or len(unexplained) > 512


def test_sampling_breaks_no_capture_and_needs_no_context_on_the_thread(scenario):
    told, trace = scenario("set_up", "beside_capture", "log_size")
    order = [record["record"] for record in trace.of("allocate", "device_memory", "capture_end")]
    assert order[-3:] == ["allocate", "device_memory", "capture_end"]
    assert (trace.fields("capture_end", "result"), told["log_size"]) == ([0], 0)


def test_without_any_context_nothing_is_asked(scenario):
    told, trace = scenario("before_any_context", "log_size")
    assert (len(trace.of("allocate")), trace.of("device_memory"), told["log_size"]) == (1, [], 0)


def test_kernels_are_counted_before_the_next_allocation(scenario):
    _, trace = scenario("set_up", "kernels_then_allocation")
    assert [record["record"] for record in trace.of("allocate", "eager_kernels")][1:] == ["eager_kernels", "allocate"]
