"""Prints, as JSON, what torch.profiler and the allocator's history say of a few steps, a capture and a failure."""

import contextlib
import json
import tempfile

import torch
from torch.profiler import ProfilerActivity, profile


def work():
    weight = torch.ones(256, 256, device="cuda", requires_grad=True)
    for rows in (32, 64, 4096):
        (torch.ones(rows, 256, device="cuda") @ weight).sum().backward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        weight.grad.mul(2).add(1)
    graph.replay()
    with contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(1 << 42, dtype=torch.uint8, device="cuda")


def events_of(profiler):
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        profiler.export_chrome_trace(file.name)
        with open(file.name) as written:
            return sorted(json.load(written)["traceEvents"], key=lambda event: float(event.get("ts", 0)))


def lines_of(entry):
    return [(frame["name"], frame["line"]) for frame in entry["frames"] if frame["filename"] == __file__]


torch.cuda.memory._record_memory_history(stacks="python")
with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
    work()
snapshot, events = torch.cuda.memory._snapshot(), events_of(profiler)
blocks = [event["args"] for event in events if event["name"] == "[memory]" and event["args"]["Device Type"] == 1]
operators = [(row.key, row.count, row.cpu_memory_usage, row.device_memory_usage) for row in profiler.key_averages()]
told = {
    "operators": sorted(operators),
    "profiled_blocks": [(block["Bytes"], block["Total Allocated"], block["Total Reserved"]) for block in blocks],
    "profiled_failures": sum(event["name"] == "[OutOfMemory]" for event in events),
    "history": [(entry["action"], entry["size"], lines_of(entry)) for entry in snapshot["device_traces"][0]],
    "segments": sorted([(block["size"], block["state"]) for block in part["blocks"]] for part in snapshot["segments"]),
    "statistics": torch.cuda.memory_stats(),
}
print(json.dumps(told))
