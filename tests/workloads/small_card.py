"""What the programs that fill a card of 2 GiB share. Their second argument names a cure."""

import sys

import torch
from torch import nn

CURE = sys.argv[2] if len(sys.argv) > 2 else None
MIB = 1 << 20


def block(mebibytes):
    return torch.empty(int(mebibytes * MIB), dtype=torch.uint8, device="cuda")


def mlp(width=1024, depth=4):
    return nn.Sequential(*(nn.Linear(width, width) for _ in range(depth))).cuda()


def train(model, steps, batch=64):
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(steps):
        output = model(torch.ones(batch, model[0].in_features, device="cuda"))
        output.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        yield step
