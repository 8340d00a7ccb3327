"""FSDP2 under graphs, with the habits that keep its parameters moving, their cures, and several forms of loop."""

import argparse
import contextlib
import json
import os
import random
import runpy

import torch
import torch.distributed as dist
from ranks import join_ranks
from torch import nn
from torch._inductor import cudagraph_trees
from torch.distributed.fsdp import fully_shard

WIDTH = 192


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, WIDTH), nn.Tanh())

    def forward(self, x):
        return x + self.inner(x)


class Metrics:
    def __init__(self):
        self.kept = []

    def accuracy(self, output):
        value = (output.detach() > 0).float().mean()  # @accuracy
        if args.cure == "item":
            value = value.item()
        elif args.cure == "host":
            value = value.detach().to("cpu", non_blocking=True)
        self.kept.append(value)

    def samples(self, _):
        self.kept = [torch.zeros(random.randint(1, 300), WIDTH, device="cuda") for _ in range(4)]  # @samples

    def crops(self, _):
        self.kept = [torch.zeros(40, WIDTH, device="cuda") for _ in range(random.randint(1, 30))]  # @crops

    def reservoir(self, _):
        for _ in range(6 if self.kept else 200):
            self.kept.append(torch.zeros(WIDTH, device="cuda"))  # @reservoir
        while len(self.kept) > 200:
            self.kept.pop(random.randrange(len(self.kept)))


parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=40)
parser.add_argument("--habit", action="append", default=[], help="a method of Metrics to call at every step")
parser.add_argument("--on-side-stream", action="append", default=[], help="likewise, on a stream of its own")
parser.add_argument("--only-rank", type=int, help="the one rank that has the habits")
parser.add_argument("--cure", choices=["item", "host"])
parser.add_argument("--snippet", help="a file to run before the model is built")
parser.add_argument("--accumulate", type=int, default=1)
parser.add_argument("--evaluate-every", type=int)
parser.add_argument("--zero-grad-first", action="store_true")
parser.add_argument("--no-reshard", action="store_true")
parser.add_argument("--inference", action="store_true")
args = parser.parse_args()

random.seed(1)
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
join_ranks()
snippet = runpy.run_path(args.snippet) if args.snippet else None
model = nn.Sequential(*(Residual() for _ in range(3))).cuda()
for layer in model:
    layer.compile(mode="reduce-overhead")
    fully_shard(layer, reshard_after_forward=not args.no_reshard)
fully_shard(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
side = torch.cuda.Stream()
habits = [(getattr(Metrics(), name), name in args.on_side_stream) for name in args.on_side_stream + args.habit]

replays = 0
replay = torch.cuda.CUDAGraph.replay


def counted_replay(graph):
    global replays
    replays += 1
    replay(graph)


def forward():
    torch.compiler.cudagraph_mark_step_begin()
    return model(torch.ones(64, WIDTH, device="cuda"))


def train_step():
    if args.zero_grad_first:
        optimizer.zero_grad()
    for _ in range(args.accumulate):
        output = forward().clone()
        output.square().mean().backward()
    optimizer.step()
    if not args.zero_grad_first:
        optimizer.zero_grad()
    return output


torch.cuda.CUDAGraph.replay = counted_replay
for step in range(1, args.steps + 1):
    with torch.no_grad() if args.inference else contextlib.nullcontext():
        output = forward() if args.inference else train_step()
    for habit, aside in habits if args.only_rank in (None, dist.get_rank()) else []:
        with torch.cuda.stream(side if aside else None):
            habit(output)
    del output
    if args.evaluate_every and step % args.evaluate_every == 0:
        with torch.no_grad():
            for _ in range(6):
                forward().sum().item()

# The trees number their recordings, and make one more, empty, to hold their pool.
recordings = next(cudagraph_trees.get_manager(torch.cuda.current_device()).graph_counter) + 1
counts = {"rank": dist.get_rank(), "recordings": recordings, "launches": replays}
dist.destroy_process_group()
counts["peak_allocated_bytes"] = torch.cuda.max_memory_allocated()
counts["peak_reserved_bytes"] = torch.cuda.max_memory_reserved()
counts["final"] = {"allocated_bytes": torch.cuda.memory_allocated(), "reserved_bytes": torch.cuda.memory_reserved()}
os.write(1, f"{json.dumps(counts)}\n".encode())
