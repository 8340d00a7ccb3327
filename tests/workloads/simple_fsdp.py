"""Sharded weights that are gathered inside the compiled graph, as SimpleFSDP does."""

import gc
import os

import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as collectives

WIDTH = 4096

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
shards = [torch.ones(WIDTH // dist.get_world_size(), WIDTH, device="cuda") for _ in range(2)]
for shard in shards:
    torch._dynamo.mark_static_address(shard)


@torch.compile(mode="reduce-overhead")
def forward(x):
    for shard in shards:
        x = (x @ collectives.all_gather_tensor(shard, 0, dist.group.WORLD)).relu()
    return x


for _ in range(30):
    forward(torch.ones(8, WIDTH, device="cuda"))  # @call
torch.cuda.synchronize()
# The graphs hold the communicator, which cannot be closed until they are gone.
torch.compiler.reset()
gc.collect()
dist.destroy_process_group()
