"""DDP for a few steps, broadcasts, then a captured collective. Prints its kernel as the driver describes it."""

import json
import os

import torch
import torch.distributed as dist
from graph_reader import kernels_of

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 64).cuda())
for _ in range(3):
    model(torch.ones(8, 64, device="cuda")).sum().backward()
dist.barrier()
for root in range(dist.get_world_size()):
    message = [{"from": dist.get_rank(), "text": "x" * 5000}]
    dist.broadcast_object_list(message, src=root)
    assert message == [{"from": root, "text": "x" * 5000}]

total = torch.ones(1024, device="cuda")
graph = torch.cuda.CUDAGraph(keep_graph=True)
with torch.cuda.graph(graph, capture_error_mode="thread_local"):
    dist.all_reduce(total)
graph.replay()
torch.cuda.synchronize()
if dist.get_rank() == 0:
    print(json.dumps(kernels_of(graph)))
del graph
dist.destroy_process_group()
