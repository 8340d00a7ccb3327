"""FSDP2 with compiled blocks, and the ways that real loops keep losses for a log."""

import argparse
import collections
import os
from pathlib import Path

import torch
import torch.distributed as dist
from ranks import join_ranks
from torch import nn
from torch.distributed.fsdp import fully_shard


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(128), nn.Linear(128, 512), nn.Linear(512, 128)

    def forward(self, x):
        return x + self.down(self.up(self.norm(x)).relu())


parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=100)
parser.add_argument("--window", type=int, help="keep only the latest losses")
parser.add_argument("--every", type=int, default=1, help="keep a loss at this interval")
parser.add_argument("--own-pool", action="store_true", help="the cure, as the rule's page gives it")
args = parser.parse_args()

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
join_ranks()
if args.own_pool:
    page = (Path(__file__).parents[2] / "docs" / "rules" / "unbounded-rerecord.md").read_text()
    exec(page.partition("## FSDP2")[2].partition("```python")[2].partition("```")[0])
model = nn.Sequential(*(Block() for _ in range(4))).cuda()
for block in model:
    block.compile(mode="reduce-overhead")
    fully_shard(block)
fully_shard(model)
optimizer = torch.optim.AdamW(model.parameters())

log = collections.deque(maxlen=args.window)
for step in range(1, args.steps + 1):
    loss = model(torch.ones(256, 128, device="cuda")).square().mean()  # @loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if step % args.every == 0:
        log.append(loss.detach())
dist.destroy_process_group()
