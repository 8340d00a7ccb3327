"""usage: torch_memory.py SCENARIO

PyTorch's less usual ways to get memory. Each scenario prints PyTorch's own figures."""

import json
import os
import sys

import torch
import torch.multiprocessing

MIB = 2**20


def block(mebibytes):
    return torch.empty(mebibytes * MIB, dtype=torch.uint8, device="cuda")


def emptied_cache():
    kept, dropped = block(30), block(200)
    peak = torch.cuda.memory_reserved()
    del dropped
    torch.cuda.empty_cache()
    return {"kept": kept.data_ptr(), "peak": peak, "final": torch.cuda.memory_reserved()}


def own_pool():
    torch.cuda.memory._record_memory_history(stacks="python")
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        inside = block(30)
    outside = block(40)
    snapshot = torch.cuda.memory._snapshot()
    return {
        "tensors": [inside.data_ptr(), outside.data_ptr()],
        "segments": [[segment["address"], segment["total_size"]] for segment in snapshot["segments"]],
        "history": [event["addr"] for event in snapshot["device_traces"][0] if event["action"] == "alloc"],
    }


def receive(tensors, answers):
    answers.put({"pid": os.getpid(), "address": tensors.get().data_ptr()})


def shared_tensor():
    context = torch.multiprocessing.get_context("fork")
    tensors, answers = context.SimpleQueue(), context.Queue()
    child = context.Process(target=receive, args=(tensors, answers), daemon=True)
    child.start()  # before this process uses CUDA
    tensor = block(40)
    tensors.put(tensor)
    answer = answers.get(timeout=60)
    child.join()
    return answer


def growing_pools():
    graphs = []
    for _ in range(40):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1]):
            block(16).zero_()
        for graph in graphs:
            graph.replay()
    return {"reserved": torch.cuda.memory_reserved()}


print(json.dumps(globals()[sys.argv[1]]()))
