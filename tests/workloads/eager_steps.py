"""Times the steps of an eager transformer for scripts/bench/bench_step.py, and prints their CPU times as JSON."""

import argparse
import ctypes
import gc
import json
import os
import pickle
import random
import time
from pathlib import Path

import torch
from torch import nn

RECORDER_ON, RECORDER_OFF = 2, 3
LAYERS, WIDTH, WARM_UP = 8, 256, 20
MARK = 1237 * 512  # the size of a block that no step allocates

parser = argparse.ArgumentParser()
parser.add_argument("--rounds", type=int, required=True)
parser.add_argument("--switch", type=int, help="where in the shim its recorder_state lies")
args = parser.parse_args()

os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # autograd's thread inherits it
layers = (nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True) for _ in range(LAYERS))
model = nn.Sequential(*layers).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(8, 128, WIDTH, device="cuda")


def step():
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
        loss = model(batch).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def timed_step():
    start = time.process_time_ns()
    step()
    return time.process_time_ns() - start


def allocator_events():
    statistics = torch.cuda.memory_stats()
    return statistics["allocation.all.allocated"] + statistics["allocation.all.freed"]


def shims_state():
    """The shim has no switch, so its variable is written from outside. A step frees all that it allocates."""
    mappings = Path("/proc/self/maps").read_text().splitlines()
    base = next(int(line.split("-")[0], 16) for line in mappings if line.endswith("/libgraphwatch.so"))
    state = ctypes.c_int.from_address(base + args.switch)
    assert state.value == RECORDER_ON, "the shim is not recording"
    return state


def with_shim():
    state.value = RECORDER_ON
    torch.empty(MARK, dtype=torch.uint8, device="cuda")
    nanoseconds = timed_step()
    assert state.value == RECORDER_ON, "the shim stopped recording"
    state.value = RECORDER_OFF
    return nanoseconds


def with_peer(after=lambda: None):
    torch.cuda.memory._record_memory_history(stacks="python")
    nanoseconds = timed_step()
    after()
    torch.cuda.memory._record_memory_history(None)
    return nanoseconds


def weigh_peer():
    history = torch.cuda.memory._snapshot()["device_traces"][0]
    result["peer_events"] = sum(entry["action"] in ("alloc", "free_completed") for entry in history)
    result["peer_bytes"] = len(pickle.dumps(history))


for _ in range(WARM_UP):
    step()
gc.collect()
gc.freeze()
before = allocator_events()
step()
result = {"events": allocator_events() - before, "mark": MARK}
arms = {"off": timed_step}
if args.switch:
    state = shims_state()
    state.value = RECORDER_OFF
    with_peer(weigh_peer)
    arms |= {"control": timed_step, "shim": with_shim, "peer": with_peer}
shuffler = random.Random(0)
result["rounds"] = [{arm: arms[arm]() for arm in shuffler.sample(list(arms), len(arms))} for _ in range(args.rounds)]
if args.switch:
    state.value = RECORDER_ON
    torch.empty(MARK, dtype=torch.uint8, device="cuda")
print(json.dumps(result))
