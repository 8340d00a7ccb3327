"""vLLM offline: 10 batches of 8 tokens each. Arguments: engine arguments as JSON; `sleeps`, `idles` or `fails`."""

import json
import os
import sys
from pathlib import Path

from vllm import LLM, SamplingParams
from vllm.distributed.device_communicators import cuda_wrapper

# vLLM takes the first runtime that the process has mapped, which is NVIDIA's, and cannot run on the stand-in.
for preload in os.environ["LD_PRELOAD"].split(":"):
    if "libcudart" in preload and "sleeps" in sys.argv:
        cuda_wrapper.find_loaded_library = lambda name, path=preload: path

if __name__ == "__main__":
    settings = {
        "load_format": "dummy",
        "skip_tokenizer_init": True,
        "max_model_len": 256,
        "max_num_seqs": 16,
        "max_num_batched_tokens": 256,
        "gpu_memory_utilization": 0.3,
        "compilation_config": {"cudagraph_capture_sizes": [1, 2, 4, 8]},
    }
    llm = LLM(str(Path(__file__).with_name("tiny-llama")), **settings | json.loads(sys.argv[1]))
    for batch in range(0 if "idles" in sys.argv else 10):
        prompts = [{"prompt_token_ids": [3 + batch, 4 + row, 5]} for row in range(1 + batch % 4)]
        llm.generate(prompts, SamplingParams(max_tokens=8, ignore_eos=True, detokenize=False), use_tqdm=False)
        if "sleeps" in sys.argv:
            llm.sleep()
            llm.wake_up()
    if "fails" in sys.argv:
        raise ValueError("the results could not be saved")
