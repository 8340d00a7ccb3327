"""The shapes of job that scripts/bench/bench_shapes.py times.

usage: job_shapes.py SHAPE (--steps N | --turns FD,FD) [--peer]
"""

import argparse
import gc
import os
import resource
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn
from torch.nn import functional

WARM_UP = 20
LLAMA = Path(__file__).parents[1] / "stacks/programs/tiny-llama"


def run_freely():
    yield from range(args.steps)
    print(f"steps={args.steps}", flush=True)


def take_turns():
    """A turn's first step warms the caches that the other processes have used. All threads' time counts."""
    to_read, to_write = map(int, args.turns.split(","))
    orders, answers = os.fdopen(to_read), os.fdopen(to_write, "w", buffering=1)
    yield from range(WARM_UP)
    gc.collect()
    gc.freeze()
    if args.peer:
        torch.cuda.memory._record_memory_history(stacks="python", max_entries=100_000)
    print(0, file=answers)
    for order in orders:
        yield
        start = time.process_time_ns()
        yield from range(int(order))
        print(time.process_time_ns() - start, file=answers)


def transformer(layers):
    return nn.Sequential(*(nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True) for _ in range(layers))).cuda()


def eager(steps):
    model, batch = transformer(8), torch.randn(8, 128, 256, device="cuda")
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in steps:
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()


@torch.no_grad()
def piecewise(steps):
    """Each of 32 layers is a graph, and attention runs between them."""
    layer = nn.Sequential(nn.LayerNorm(256), nn.Linear(256, 1024), nn.GELU(), nn.Linear(1024, 768)).cuda().half()
    attended = torch.randn(8, 4, 1, 64, device="cuda", dtype=torch.half)
    pieces, pool = [], torch.cuda.graph_pool_handle()
    layer(attended.flatten(1))
    for _ in range(32):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):
            pieces.append((graph, layer(attended.flatten(1)).view(8, 3, 4, 1, 64).unbind(1)))
    for _ in steps:
        for graph, inputs in pieces:
            graph.replay()
            attended.copy_(functional.scaled_dot_product_attention(*inputs))
        torch.cuda.synchronize()


def collectives(steps):
    """The stand-in lets a rank play without its peer. Real NCCL does not, and makes a lone rank's calls copies."""
    ranks = 1 if os.environ.get("GRAPHWATCH_TEST_GPU") else 2
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=ranks)
    shard, whole = torch.ones(1024, device="cuda"), torch.ones(1024 * ranks, device="cuda")
    for _ in steps:
        for _ in range(16):
            dist.all_gather_into_tensor(whole, shard)
            dist.all_reduce(whole)
            dist.reduce_scatter_tensor(shard, whole)
        torch.cuda.synchronize()


def threads(steps):
    @torch.no_grad()
    def serve(model, stream):
        with torch.cuda.stream(stream):
            model(torch.ones(8, 128, 256, device="cuda"))
            stream.synchronize()

    models, streams = [transformer(2) for _ in range(8)], [torch.cuda.Stream() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        for _ in steps:
            list(pool.map(serve, models, streams))


def trainer(steps):
    from transformers import AutoConfig, AutoModelForCausalLM, Trainer, TrainerCallback, TrainingArguments

    class Pace(TrainerCallback):
        def on_step_begin(self, arguments, state, control, **others):
            control.should_training_stop = next(steps, "over") == "over"

    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(LLAMA, num_hidden_layers=4, use_cache=False))
    settings = TrainingArguments("out", max_steps=10**6, save_strategy="no", report_to=[], disable_tqdm=True)
    rows = [{"input_ids": [1] * 128, "labels": [1] * 128}] * 100_000
    Trainer(model, settings, train_dataset=rows, callbacks=[Pace()]).train()


def vllm_engine(**settings):
    from vllm import LLM

    sizes = {"max_model_len": 512, "max_num_batched_tokens": 512, "gpu_memory_utilization": 0.3}
    return LLM(str(LLAMA), load_format="dummy", skip_tokenizer_init=True, **sizes, **settings).llm_engine


def vllm(steps):
    from vllm import SamplingParams

    engine = vllm_engine(max_num_seqs=16, compilation_config={"cudagraph_capture_sizes": [1, 2, 4, 8]})
    wanted = SamplingParams(max_tokens=500, ignore_eos=True, detokenize=False)
    for step, _ in enumerate(steps):
        for row in range(8 * (not engine.has_unfinished_requests())):
            engine.add_request(f"{step}-{row}", {"prompt_token_ids": [3, 4 + row, 5]}, wanted)
        engine.step()


def start_up(steps):
    """49 layers make 50 pieces, each captured for 100 sizes."""
    pieces = {"cudagraph_mode": "PIECEWISE", "cudagraph_capture_sizes": list(range(1, 101))}
    vllm_engine(max_num_seqs=128, hf_overrides={"num_hidden_layers": 49}, compilation_config=pieces)
    print(f"nanoseconds={time.process_time_ns()}\nresident_kib={resource.getrusage(resource.RUSAGE_SELF).ru_maxrss}")


parser = argparse.ArgumentParser()
parser.add_argument("shape")
parser.add_argument("--steps", type=int, default=0)
parser.add_argument("--turns", help="the pipes that bring each turn's number of steps, and take its time")
parser.add_argument("--peer", action="store_true")
args = parser.parse_args()
# NVIDIA's driver starts threads, and the stand-in does not. Until a process has had a second one, libc takes its locks
# without atomic operations, and the shim's own thread would be charged with the difference.
threading.Thread().start()
globals()[args.shape](take_turns() if args.turns else run_freely())
if args.turns or args.shape == "collectives":  # its peer does not exist, and tearing down is not what is timed
    sys.stdout.flush()
    os._exit(0)
