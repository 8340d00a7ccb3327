"""generate with a static cache, which compiles with graphs. `faulty` makes a new cache for each request."""

import contextlib
import sys

import torch
from transformers import LlamaConfig, LlamaForCausalLM, StaticCache


class Reader:
    """Hangs up after six tokens. generate decides on the device when to stop, and the stand-in computes nothing."""

    tokens = -1  # the prompt comes first

    def put(self, token):
        self.tokens += 1
        if self.tokens == 6:
            raise BrokenPipeError

    def end(self):
        pass


sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 1, "num_attention_heads": 2}
config = LlamaConfig(vocab_size=256, eos_token_id=None, pad_token_id=0, **sizes)
model = LlamaForCausalLM(config).cuda().eval()
caches = [StaticCache(config=config, max_cache_len=64)]
for request in range(30):
    if "faulty" in sys.argv:
        caches.append(StaticCache(config=config, max_cache_len=64))
    caches[-1].reset()
    prompt = torch.ones(1, 4 + request % 5, dtype=torch.long).cuda()
    with contextlib.suppress(BrokenPipeError):
        model.generate(prompt, past_key_values=caches[-1], max_new_tokens=9, streamer=Reader())
