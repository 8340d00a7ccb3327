"""A cache fills the card, and a small allocation elsewhere is the one that fails."""

import torch

torch.cuda.set_per_process_memory_fraction(0.02)
cache = []
while True:
    scratch = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    cache.append(torch.empty(32 << 20, dtype=torch.uint8, device="cuda"))  # @cache
