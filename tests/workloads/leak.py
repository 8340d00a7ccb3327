"""Every step's predictions stay on the device. Fixed: they move to the host."""

import sys

import torch

model = torch.nn.Linear(512, 512).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
history = []
for _ in range(200):
    predictions = model(torch.randn(512, 512, device="cuda"))  # @predictions
    predictions.sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    history.append(predictions.detach().cpu() if "--fixed" in sys.argv else predictions.detach())
