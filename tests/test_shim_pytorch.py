"""Real PyTorch: its tensors, its figures, and its forked data-loader workers."""

import json
from pathlib import Path

import pytest
from harness import record, tagged_line
from shim_harness import SOURCES, Trace

PROGRAM = SOURCES / "torch_job.py"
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
