"""Healthy programs built from other people's models, with random weights. The first argument names one."""

import sys

import torch
from torch import nn


def vit():
    import timm

    model = timm.create_model("vit_tiny_patch16_224", img_size=32, depth=1, num_classes=10).cuda()
    fast, optimizer = torch.compile(model, mode="reduce-overhead"), torch.optim.AdamW(model.parameters())
    for _ in range(15):
        images, labels = torch.randn(8, 3, 32, 32, device="cuda"), torch.randint(10, (8,), device="cuda")
        nn.functional.cross_entropy(fast(images), labels).backward()
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def decoder():
    from transformers import LlamaConfig, LlamaForCausalLM, StaticCache

    config = LlamaConfig(
        vocab_size=256, hidden_size=64, intermediate_size=128, num_hidden_layers=2, num_attention_heads=2
    )
    model = LlamaForCausalLM(config).cuda().eval()
    cache = StaticCache(config=config, max_cache_len=64)

    def next_token(tokens, positions):
        logits = model(tokens, position_ids=positions[None], past_key_values=cache, use_cache=True).logits
        return logits[:, -1:].argmax(-1)

    prompt = torch.randint(config.vocab_size, (1, 8), device="cuda")
    token = next_token(prompt, torch.arange(8, device="cuda"))
    decode = torch.compile(next_token, mode="reduce-overhead", fullgraph=True)
    for position in range(8, 38):
        token = decode(token, torch.tensor([position], device="cuda")).clone()


def graphed_callables():
    blocks = tuple(nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.Dropout(0.1)).cuda() for _ in range(2))
    optimizer = torch.optim.SGD(nn.ModuleList(blocks).parameters(), lr=0.1)
    samples = tuple((torch.randn(8, 64, device="cuda", requires_grad=index > 0),) for index in range(2))
    first, second = torch.cuda.make_graphed_callables(blocks, samples)
    for _ in range(20):
        second(first(torch.randn(8, 64, device="cuda"))).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()


globals()[sys.argv[1]]()
