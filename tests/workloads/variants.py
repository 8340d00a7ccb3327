"""One training loop, with the changes that `graphwatch diff` should name."""

import argparse

import torch
from torch import nn
from torch.nn import functional

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=24)
parser.add_argument("--dtype", choices=["float16", "bfloat16"], default="float16")
parser.add_argument("--plain-attention", action="store_true")
parser.add_argument("--compile", action="store_true")
parser.add_argument("--leak", action="store_true")
args = parser.parse_args()


def attend(q, k, v):
    if args.plain_attention:
        return (q @ k.transpose(-2, -1) / 8).softmax(-1) @ v
    return functional.scaled_dot_product_attention(q, k, v)


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x):
        q, k, v = self.qkv(x).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
        return x + self.out(attend(q, k, v).transpose(1, 2).flatten(2)).relu()


dtype = getattr(torch, args.dtype)
model = nn.Sequential(Block(128), Block(128)).to("cuda", dtype)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
if args.compile:
    model = torch.compile(model, mode="reduce-overhead")

history = []
for _ in range(args.steps):
    output = model(torch.randn(8, 256, 128, device="cuda", dtype=dtype))
    output.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    if args.leak:
        history.append(output.detach().clone())  # @leak
