"""The loop of timm's training script, which no release on PyPI holds, from the parts that the script uses."""

import sys

import timm
import torch
from PIL import Image
from timm.data import create_loader
from timm.loss import LabelSmoothingCrossEntropy
from timm.optim import create_optimizer_v2
from timm.utils import AverageMeter, ModelEmaV3, NativeScaler, accuracy


class Pictures(torch.utils.data.Dataset):
    def __len__(self):
        return 160

    def __getitem__(self, index):
        return self.transform(Image.new("RGB", (40, 40))), index % 10


history = []


def remember(features):
    history.append(features.detach().repeat(64, 1, 1, 1))


def loader(is_training):
    return create_loader(Pictures(), (3, 32, 32), 8, is_training=is_training, num_workers=1)


model = timm.create_model("test_resnet", num_classes=10).cuda().to(memory_format=torch.channels_last)
average, optimizer = ModelEmaV3(model), create_optimizer_v2(model, "lamb", lr=1e-3)
criterion, scaler, training, validation = LabelSmoothingCrossEntropy(), NativeScaler(), loader(True), loader(False)
for _ in range(3):
    model.train()
    for index, (images, labels) in enumerate(training):
        with torch.autocast("cuda"):
            features = model.forward_features(images)
            loss = criterion(model.forward_head(features), labels)
        scaler(loss / 2, optimizer, parameters=model.parameters(), need_update=index % 2 == 1)
        if "faulty" in sys.argv:
            remember(features)
        if index % 2 == 1:
            optimizer.zero_grad()
            average.update(model)
    top = AverageMeter()
    with torch.inference_mode():
        for images, labels in validation:
            top.update(accuracy(average.module(images), labels)[0].item())
