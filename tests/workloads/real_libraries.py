"""usage: real_libraries.py PROGRAM. Healthy jobs in libraries that need real results, and so a real GPU.

Each prints a figure that depends on all its work.
"""

import os
import sys
import tempfile

STEPS = 120


def seeded_torch():
    import torch

    torch.manual_seed(0)
    return torch


def small_llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4, "num_key_value_heads": 2}
    return LlamaForCausalLM(LlamaConfig(vocab_size=1000, num_hidden_layers=2, pad_token_id=0, **sizes)).cuda()


def generation(**settings):
    torch, total = seeded_torch(), 0
    model = small_llama().bfloat16().eval()
    for request in range(12):
        prompt = torch.randint(3, 1000, (2, 40 - 2 * (request % 5)), device="cuda")
        total += model.generate(prompt, min_new_tokens=24, max_new_tokens=24, **settings).sum().item()
    return total


def static_generation():
    return generation(cache_implementation="static")


def beam_search():
    return generation(num_beams=3)


def lora_trainer():
    from peft import LoraConfig, get_peft_model
    from transformers import Trainer, TrainingArguments

    torch = seeded_torch()
    model = get_peft_model(small_llama(), LoraConfig(task_type="CAUSAL_LM"))
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(3, 1000, (256, 64))]
    often = {"eval_strategy": "steps", "eval_steps": 30, "save_steps": 50, "logging_steps": 10}
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(
            folder, max_steps=STEPS, bf16=True, report_to=[], disable_tqdm=True, dataloader_num_workers=2, **often
        )
        return Trainer(model, settings, train_dataset=rows, eval_dataset=rows[:32]).train().training_loss


def lightning_vision():
    import lightning
    import timm

    torch = seeded_torch()

    class Classifier(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.network = timm.create_model("convnext_atto", num_classes=10)

        def training_step(self, batch):
            loss = torch.nn.functional.cross_entropy(self.network(batch[0]), batch[1])
            self.log("loss", loss, on_epoch=True)
            return loss

        def validation_step(self, batch):
            self.log("held_out", self.network(batch[0]).mean())

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), lr=1e-5)

    images = torch.utils.data.TensorDataset(torch.randn(200, 3, 64, 64), torch.randint(10, (200,)))
    loader = torch.utils.data.DataLoader(images, 16, pin_memory=True)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=8, precision="16-mixed", devices=1, **quiet)
    trainer.fit(Classifier(), loader, loader)
    return trainer.callback_metrics["loss_epoch"].item()


def compiled(mode):
    torch = seeded_torch()
    model = torch.nn.TransformerEncoderLayer(128, 2, 256, batch_first=True).cuda()
    optimizer, forward = torch.optim.AdamW(model.parameters(), fused=True), torch.compile(model, mode=mode)
    for _ in range(STEPS):
        with torch.autocast("cuda", torch.bfloat16):
            loss = forward(torch.randn(8, 64, 128, device="cuda")).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()


def reduce_overhead():
    return compiled("reduce-overhead")


def graphed_vision_transformer():
    import timm

    torch = seeded_torch()
    model, images = timm.create_model("vit_tiny_patch16_224", depth=3).cuda(), torch.randn(8, 3, 224, 224).cuda()
    model = torch.cuda.make_graphed_callables(model, (images,))
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3, momentum=0.9)
    for _ in range(STEPS):
        loss = model(torch.randn_like(images)).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()


def graph_network():
    from torch_geometric.nn import GAT

    torch = seeded_torch()
    model = GAT(32, 64, 2).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for nodes in torch.randint(500, 20000, (3 * STEPS,)).tolist():
        edges = torch.randint(nodes, (2, 8 * nodes), device="cuda")
        loss = (model(torch.randn(nodes, 32, device="cuda"), edges) - 1).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return loss.item()


def gaussian_process():
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch = seeded_torch()
    for _ in range(8):
        points = torch.rand(200, 3, device="cuda", dtype=torch.float64)
        model = SingleTaskGP(points, points.sin().sum(1, keepdim=True))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model.posterior(points).mean.mean().item()


def flax_training():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax
    import optax
    from flax import linen

    model = linen.Sequential([layer for _ in range(6) for layer in (linen.Dense(256), linen.LayerNorm(), linen.gelu)])
    key, optimizer = jax.random.key(0), optax.adam(1e-3)
    weights = model.init(key, jax.numpy.ones((64, 256)))
    state = optimizer.init(weights)

    @jax.jit
    def step(weights, state, batch):
        loss, gradients = jax.value_and_grad(lambda weights: ((model.apply(weights, batch) - 1) ** 2).mean())(weights)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(weights, updates), state, loss

    for index in range(3 * STEPS):
        weights, state, loss = step(weights, state, jax.random.normal(jax.random.fold_in(key, index), (64, 256)))
    return float(loss)


def cupy_solver():
    import cupy

    cupy.random.seed(0)
    for _ in range(STEPS):
        matrix = cupy.random.rand(128, 128) + 128 * cupy.eye(128)
        answer = cupy.linalg.solve(matrix, cupy.fft.fft(matrix[0]).real)
    return float(answer.sum())


def numba_kernel():
    import numpy
    from numba import cuda

    @cuda.jit
    def double(values):
        values[cuda.grid(1)] *= 2

    for _ in range(3 * STEPS):
        values = cuda.to_device(numpy.ones(1 << 18, numpy.float32))
        double[1024, 256](values)
        total = values.copy_to_host().sum()
    return total


print(f"result={globals()[sys.argv[1]]():.3g}")
