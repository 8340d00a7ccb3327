"""Millions of tensor events. Every step's predictions stay on the device. Fixed: they move to the host."""

import sys

import torch

STEPS, SCRATCH_PER_STEP = 1000, 1000

model = torch.nn.Linear(512, 512).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
history = []
for _ in range(STEPS):
    for rows in range(1, 1 + SCRATCH_PER_STEP):
        torch.empty(rows, 128, device="cuda")
    predictions = model(torch.randn(512, 512, device="cuda"))  # @predictions
    predictions.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    history.append(predictions.detach()[0].cpu() if "--fixed" in sys.argv else predictions.detach())
print(torch.cuda.max_memory_allocated())
