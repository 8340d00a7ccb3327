"""Real PyTorch: its tensors, its figures, and its forked data-loader workers."""

import json
from pathlib import Path

import pytest
from harness import record, source_of, tagged_line
from shim_harness import IMPORTED, MAPPING, STREAM_ORDERED, Trace

pytestmark = pytest.mark.slow

PROGRAM = source_of("torch_job.py")
BLOCK = 123 * 512


@pytest.mark.parametrize("allocator", ["expandable_segments:False", "expandable_segments:True"])
def test_trace_agrees_with_pytorch(tmp_path, allocator):
    job = record(tmp_path, ["python", PROGRAM], env={"PYTORCH_CUDA_ALLOC_CONF": allocator})
    told, trace = json.loads(job.stdout), Trace(job)

    def users_line(stack):
        return next(f"{PROGRAM.name}:{line}" for file, _, line in trace.python_stack(stack) if Path(file) == PROGRAM)

    assert (told["rows"], told["pid"]) == (64, trace.header["pid"]), "the workers ran, and left no trace"
    assert trace.properties["torch"] == told["version"]
    assert trace.of("loss") == []
    for kind, tag in (("tensor_alloc", "allocate"), ("tensor_free", "free")):
        site, address = trace.fields(kind, "site", "address")[0]
        assert (address, trace.sites[site]["size"]) == (told["address"], BLOCK)
        assert users_line(trace.sites[site]["stack"]) == tagged_line(PROGRAM, tag)
    assert len(trace.of("tensor_alloc")) == told["allocations"]
    peaks = trace.fields("epoch_end", "peak_allocated", "peak_reserved")[-1]
    assert peaks == (told["peak_allocated"], told["peak_reserved"])
    assert set(told["graph_addresses"]) <= set(trace.fields("node_address", "address"))
    assert list(map(users_line, trace.fields("launch", "stack"))) == [tagged_line(PROGRAM, "replay")] * 3
    ((size, stack),) = trace.fields("tensor_out_of_memory", "size", "stack")
    assert (size, users_line(stack)) == (1 << 42, tagged_line(PROGRAM, "too_much"))
    order = [record["record"] for record in trace.of("device_memory", "allocation_failed", "tensor_out_of_memory")]
    assert order[order.index("tensor_out_of_memory") - 1] == "device_memory"


def memory_scenario(traces, name, allocator="backend:native"):
    job = record(traces, ["python", source_of("torch_memory.py"), name], env={"PYTORCH_CUDA_ALLOC_CONF": allocator})
    return json.loads(job.stdout), job


def test_stream_ordered_tensors_name_their_library_and_their_pool_is_followed(tmp_path):
    told, job = memory_scenario(tmp_path, "emptied_cache", "backend:cudaMallocAsync")
    trace = Trace(job)
    kind, address, stack = trace.fields("allocate", "kind", "address", "stack")[0]
    assert (kind, address) == (STREAM_ORDERED, told["kept"])
    assert any("libc10_cuda" in frame.get("module", "") for frame in trace.stack(stack))
    assert [function for _, function, _ in trace.python_stack(stack)] == ["block", "emptied_cache", "<module>"]
    reserved = trace.fields("device_memory", "pool_reserved")
    assert (max(reserved), reserved[-1]) == (told["peak"], told["final"])
    assert told["final"] < told["peak"]


def test_emptying_the_cache_unmaps_expandable_segments(tmp_path):
    told, job = memory_scenario(tmp_path, "emptied_cache", "expandable_segments:True")
    trace = Trace(job)
    mapped = {
        address: size for kind, address, size in trace.fields("allocate", "kind", "address", "size") if kind == MAPPING
    }
    unmapped = sum(mapped[address] for kind, address in trace.fields("release", "kind", "address") if kind == MAPPING)
    assert (sum(mapped.values()), unmapped) == (told["peak"], told["peak"] - told["final"])
    assert unmapped


def test_a_mempool_agrees_with_pytorchs_snapshot(tmp_path):
    told, job = memory_scenario(tmp_path, "own_pool")
    trace = Trace(job)
    assert set(trace.fields("allocate", "address", "size")) == set(map(tuple, told["segments"]))
    assert trace.fields("tensor_alloc", "address") == told["tensors"] == told["history"]


def test_a_tensor_sent_to_another_process_is_imported_there(tmp_path):
    told, job = memory_scenario(tmp_path, "shared_tensor")
    allocations = Trace(job, told["pid"]).fields("allocate", "kind", "address", "size")
    assert allocations == [(IMPORTED, told["address"], 40 * 2**20)]


def test_a_new_graph_with_its_own_pool_at_every_step_gets_the_hint(tmp_path):
    _, job = memory_scenario(tmp_path, "growing_pools")
    assert job.stderr.count("graph memory pools keep growing") == 1


def test_a_job_ends_well_though_its_autograd_thread_is_late(tmp_path):
    """Without tests/harness/startup it aborts, and does so without the shim too."""
    job = record(tmp_path, ["python", source_of("torch_late_autograd.py")])
    assert Trace(job).header["ended"] == "exit"
