"""The cures that the rules' pages give in words alone. Each names its page, and quotes it."""

import gc
import os
import sys

import torch
import torch.distributed as dist


def pad():
    """collective-mismatch: or pad to one"""
    losses = torch.ones(8 + dist.get_rank(), device="cuda")
    dist.all_reduce(torch.nn.functional.pad(losses, (0, 16 - len(losses))))


def reset_compiler():
    """graph-outlives-communicator: call `torch.compiler.reset()` and then `gc.collect()`"""

    @torch.compile(mode="reduce-overhead")
    def step(values):
        return torch.distributed._functional_collectives.all_reduce(values.sin(), "sum", dist.group.WORLD).cos()

    for _ in range(30):
        step(torch.ones(64, device="cuda"))
    torch.compiler.reset()
    gc.collect()


def keep_on_host():
    """rank-imbalance: or keep it on the host"""
    average = torch.empty(256 << 20 if dist.get_rank() == 0 else 0)
    for _ in range(30):
        dist.all_reduce(torch.ones(8, device="cuda"))
    return average


def keep_copy_or_number():
    """memory-growth: `tensor.detach().cpu()`, or a number, `loss.item()`"""
    weight, kept = torch.ones(1 << 18, device="cuda", requires_grad=True), []
    for _ in range(100):
        loss = weight.sin().sum()
        loss.backward()
        kept += [weight.grad.detach().cpu(), loss.item()]


def delete_graphs():
    """pool-growth: or delete those that are no longer needed"""
    total = torch.zeros((), device="cuda")
    for side in range(2048, 4096, 128):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            total.copy_(torch.ones(side, side, device="cuda").sin().sum())
        for _ in range(200):
            graph.replay()
        del graph


def without_expandable_segments():
    """split-collective-buffer: or turn expandable segments off"""
    shard, graph = torch.ones(16 << 20, device="cuda"), torch.cuda.CUDAGraph()
    whole = torch.empty(dist.get_world_size() * len(shard), device="cuda")
    dist.all_gather_into_tensor(whole, shard)
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        dist.all_gather_into_tensor(whole, shard)
    for _ in range(50):
        graph.replay()


if sys.argv[1] == "without_expandable_segments":
    os.environ["SIM_NCCL_VERSION"] = "22703"
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
globals()[sys.argv[1]]()
torch.cuda.synchronize()
dist.destroy_process_group()
