"""DeepSpeed with accumulation. Arguments: the stage of ZeRO; `faulty` for a fault."""

import os
import sys

import deepspeed
import torch
from torch import nn

stage, faulty = int(sys.argv[1]), "faulty" in sys.argv


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.expert, self.head = nn.Linear(512, 512), nn.Linear(512, 256), nn.Linear(512, 8)

    def forward(self, x, skips_expert):
        x = self.stem(x)
        if faulty and stage == 2:
            activations.append(x.detach())
        extra = 0 if skips_expert else self.expert(x).mean()
        return self.head(x).mean() + extra


activations, model = [], Gated()
config = {
    "train_micro_batch_size_per_gpu": 64,
    "gradient_accumulation_steps": 2,
    "bf16": {"enabled": True},
    "zero_optimization": {"stage": stage, "reduce_bucket_size": 1 << 20, "stage3_param_persistence_threshold": 0},
}
engine, *_ = deepspeed.initialize(model=model, optimizer=torch.optim.AdamW(model.parameters()), config=config)
for batch in range(60):
    skips_expert = faulty and stage == 3 and batch == 21 and os.environ["RANK"] == "1"
    engine.backward(engine(torch.ones(64, 512, dtype=torch.bfloat16, device="cuda"), skips_expert))
    engine.step()
