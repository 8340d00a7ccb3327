"""usage: distributed.py LAYOUT [fixed]

Ways to spread a model over ranks, and ways to hang."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

WIDTH, STEPS = 128, 24
fixed = "fixed" in sys.argv


def layers():
    return nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh()) for _ in range(3))).cuda()


def train(model, steps=STEPS):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        loss = model(torch.ones(8, WIDTH, device="cuda")).square().mean()
        loss.backward()  # @backward
        optimizer.step()
        optimizer.zero_grad()
        loss.item()


def shard(mesh):
    model = layers()
    for module in [*model, model]:
        fully_shard(module, mesh=mesh)
    return model


def ddp():
    train(nn.parallel.DistributedDataParallel(layers()))


def fsdp():
    train(shard(init_device_mesh("cuda", (size,))))


def mesh():
    train(shard(init_device_mesh("cuda", (2, 2), mesh_dim_names=("replicate", "shard"))))


def pipeline():
    """Earlier stages hold more micro-batches, as they do under a one-forward-one-backward schedule."""
    stage, held = layers(), torch.empty((size - rank) * 200 << 20, dtype=torch.uint8, device="cuda")
    for _ in range(STEPS):
        arriving, gradient = torch.ones(2, 8, WIDTH, device="cuda")
        if rank:
            dist.recv(arriving, rank - 1)
        leaving = stage(arriving.requires_grad_())
        if rank < size - 1:
            dist.send(leaving.detach(), rank + 1)
            dist.recv(gradient, rank + 1)
        leaving.backward(gradient.clone())
        if rank:
            dist.send(arriving.grad, rank - 1)
    del held
    torch.cuda.synchronize()


def uneven():
    train(nn.parallel.DistributedDataParallel(layers()), STEPS - (rank == 1 and not fixed))


def lone_evaluation():
    model = nn.parallel.DistributedDataParallel(nn.Sequential(layers(), nn.BatchNorm1d(WIDTH).cuda()))
    train(model, 15)
    if rank == 0:
        with torch.no_grad():
            (model.module if fixed else model)(torch.ones(8, WIDTH, device="cuda"))  # @evaluated
    dist.barrier()


def caught_shortage():
    model = nn.parallel.DistributedDataParallel(layers())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(STEPS):
        try:
            batch = torch.ones(1 << 32 if step == 11 and (rank == 1 or fixed) else 8, WIDTH, device="cuda")
            model(batch).sum().backward()
        except torch.OutOfMemoryError:
            continue
        optimizer.step()
    dist.barrier()


def kept_graph():
    global graph
    values, graph = torch.ones(1024, device="cuda"), torch.cuda.CUDAGraph()
    dist.all_reduce(values)
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        dist.all_reduce(values)  # @captured
    for _ in range(STEPS):
        graph.replay()
    torch.cuda.synchronize()
    if fixed:
        del graph


device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
# With a device named, sub-groups are split off the first communicator.
dist.init_process_group("nccl", device_id=device if sys.argv[1] == "mesh" else None)
rank, size = dist.get_rank(), dist.get_world_size()
globals()[sys.argv[1]]()
dist.destroy_process_group()  # @destroy
