"""Each fold has a new model, graphed anew. With --kept, its graphs outlive it, as they do until a collection."""

import gc
import sys

import torch
from torch import nn

gc.disable()  # it may destroy a graph during a capture
for _ in range(10):
    model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 8)).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    if "--kept" not in sys.argv:
        gc.collect()
    graphed = torch.cuda.make_graphed_callables(model, (torch.ones(16, 64, device="cuda"),))
    for _ in range(30):
        optimizer.zero_grad()
        graphed(torch.ones(16, 64, device="cuda")).sum().backward()
        optimizer.step()
