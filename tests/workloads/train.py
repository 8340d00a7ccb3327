"""A small transformer trained with CUDA graphs, with or without FSDP2."""

import argparse
import os
import random

import torch
import torch.distributed as dist
from ranks import join_ranks
from torch import nn
from torch.distributed.fsdp import fully_shard
from torch.nn.attention.flex_attention import flex_attention


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, x):
        q, k, v = self.qkv(self.norm1(x)).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        x = x + self.out(flex_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm2(x))


def pack_documents():
    documents = [torch.empty(random.randint(128, 2048), 256).cuda() for _ in range(8)]  # @documents
    return documents, torch.stack([document[:128] for document in documents])


parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=40)
parser.add_argument("--mode", default="reduce-overhead")
parser.add_argument("--fsdp", action="store_true")
parser.add_argument("--keep-losses", action="store_true", help="keep each step's loss for a log")
parser.add_argument("--documents", action="store_true", help="pack batches from documents of varying length")
parser.add_argument("--fixed", action="store_true")
args = parser.parse_args()

random.seed(0)
torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
model = nn.Sequential(*(Block(256) for _ in range(4))).cuda()
if args.fsdp:
    join_ranks()
    for part in (*model, model):
        fully_shard(part)
model = torch.compile(model, mode=args.mode)
optimizer = torch.optim.AdamW(model.parameters())
loader = torch.cuda.Stream() if args.fixed else torch.cuda.current_stream()

losses = []
for _ in range(args.steps):
    if args.documents:
        loader.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(loader):
            documents, batch = pack_documents()
        torch.cuda.current_stream().wait_stream(loader)
    else:
        batch = torch.randn(8, 128, 256, device="cuda")
    loss = model(batch).square().mean()  # @loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if args.keep_losses:
        losses.append(loss.item() if args.fixed else loss.detach())
if args.fsdp:
    dist.destroy_process_group()
