"""The transformers Trainer. Arguments: one of the `settings`; then `faulty` for that setup's fault."""

import random
import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainerCallback, TrainingArguments

setup, faulty = [*sys.argv, "plain"][1], "faulty" in sys.argv
random.seed(1)
rows = [[1] * random.randint(8, 200) for _ in range(320)]
kept = []


def collate(batch):
    width = max(map(len, batch)) if faulty and setup == "compiled" else 200
    tokens = torch.tensor([row + [0] * (width - len(row)) for row in batch])
    return {"input_ids": tokens, "labels": tokens.clone()}


class LogitKeeper(Trainer):
    def compute_loss(self, model, inputs, **options):
        loss, outputs = super().compute_loss(model, inputs, return_outputs=True, **options)
        kept.append(outputs.logits.detach())
        return loss


class Snapshots(TrainerCallback):
    def on_step_end(self, args, state, control, model, **others):
        kept.append(model.lm_head.weight.detach().clone())


settings = {
    "plain": {},
    "predicts": {},
    "compiled": {"torch_compile": True, "torch_compile_mode": "reduce-overhead", "bf16": True},
    "fsdp2": {"fsdp": "full_shard auto_wrap", "fsdp_config": {"version": 2}},
    "evaluated": {
        "gradient_accumulation_steps": 3,
        "eval_strategy": "steps",
        "eval_steps": 15,
        "eval_on_start": not faulty,
        "eval_accumulation_steps": None if faulty else 4,
    },
}[setup]
arguments = TrainingArguments(
    "out",
    max_steps=100 if setup == "compiled" else 30,
    per_device_train_batch_size=4 if setup == "compiled" else 2,
    per_device_eval_batch_size=8,
    logging_steps=10,
    save_strategy="no",
    report_to=[],
    disable_tqdm=True,
    **settings,
)
sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}
trainer = (LogitKeeper if faulty and setup == "plain" else Trainer)(
    LlamaForCausalLM(LlamaConfig(vocab_size=2048, use_cache=False, **sizes)),
    arguments,
    data_collator=collate,
    train_dataset=rows,
    eval_dataset=rows,
    compute_metrics=lambda results: {"rows": len(results.predictions)},
    callbacks=[Snapshots()] if faulty and setup == "fsdp2" else [],
)
if setup == "predicts":
    trainer.predict(rows[:160])
else:
    trainer.train()
