"""A small PyTorch job with forked data-loader workers. It prints PyTorch's own figures."""

import json
import os

import torch
from torch.utils.data import DataLoader

kept = torch.empty(123 * 512, dtype=torch.uint8, device="cuda")  # @allocate
address = kept.data_ptr()
del kept  # @free

rows = 0
for batch in DataLoader(torch.ones(64, 8), batch_size=4, num_workers=2, multiprocessing_context="fork"):
    rows += len(batch.cuda() * 2)

inputs, graph = torch.ones(1024, device="cuda"), torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    outputs = inputs + 1
for _ in range(3):
    graph.replay()  # @replay
torch.cuda.synchronize()

try:
    torch.empty(1 << 42, dtype=torch.uint8, device="cuda")  # @too_much
except torch.OutOfMemoryError:
    stats = torch.cuda.memory_stats()
    figures = {
        "pid": os.getpid(),
        "rows": rows,
        "version": torch.__version__,
        "address": address,
        "graph_addresses": [inputs.data_ptr(), outputs.data_ptr()],
        "allocations": stats["allocation.all.allocated"],
        "peak_allocated": stats["allocated_bytes.all.peak"],
        "peak_reserved": stats["reserved_bytes.all.peak"],
    }
    print(json.dumps(figures))
