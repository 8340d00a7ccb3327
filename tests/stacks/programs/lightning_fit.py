"""Lightning. Arguments: the number of devices; `adversarial` for two optimizers; `faulty` for a fault."""

import sys

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

devices, faulty = int([*sys.argv, 2][1]), "faulty" in sys.argv


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512))
        self.predictions = []

    def training_step(self, batch, index):
        prediction = self.body(batch[0])
        if faulty and devices == 1:
            self.predictions.append(prediction.detach())
        loss = nn.functional.mse_loss(prediction, batch[1])
        self.log("loss", loss, sync_dist=True)
        return loss

    def validation_step(self, batch, index):
        error = (self.body(batch[0]) - batch[1]).abs()
        if not faulty or self.trainer.is_global_zero:
            self.log("worst", error.max(), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())


class Adversarial(Regression):
    def __init__(self):
        super().__init__()
        self.critic = nn.Linear(512, 1)
        self.automatic_optimization = False

    def training_step(self, batch, index):
        for optimizer, sign in zip(self.optimizers(), (1, -1), strict=True):
            optimizer.zero_grad()
            self.manual_backward(sign * self.critic(self.body(batch[0])).mean())
            optimizer.step()

    def configure_optimizers(self):
        return [torch.optim.Adam(part.parameters()) for part in (self.body, self.critic)]


def batches(count):
    rows = torch.ones(64 * count * devices, 512)
    return DataLoader(TensorDataset(rows, rows), batch_size=64)


adversarial = "adversarial" in sys.argv
trainer = lightning.Trainer(
    accelerator="gpu",
    devices=devices,
    max_epochs=3,
    accumulate_grad_batches=1 if adversarial else 2,
    num_sanity_val_steps=0 if faulty else 2,
    logger=False,
    enable_checkpointing=False,
    enable_progress_bar=False,
)
trainer.fit(Adversarial() if adversarial else Regression(), batches(20), batches(4))
