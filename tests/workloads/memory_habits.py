"""Programs whose memory grows, or only seems to. The first argument names one."""

import collections
import json
import pickle
import random
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
MIB = 1 << 20


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def limit_memory(size):
    torch.cuda.set_per_process_memory_fraction(size / torch.cuda.get_device_properties(0).total_memory)


def training(steps=120):
    """Yields each step's predictions."""
    model = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        predictions = model(torch.randn(512, 512, device="cuda"))
        predictions.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        yield predictions.detach()


def kept_graph():
    """Summing an evaluation loss keeps every step's activations, and there is no optimizer to mark the steps."""
    model, total = nn.Sequential(nn.Linear(512, 512), nn.Tanh(), nn.Linear(512, 1)).cuda(), 0
    for _ in range(60):
        loss = model(torch.randn(512, 512, device="cuda")).mean()  # @activations
        total = total + (loss.detach().cpu() if FIXED else loss)


def concatenated():
    """One tensor is replaced by a longer one, in a loop with no model at all."""
    seen = torch.empty(0, device="cuda")
    for _ in range(80):
        batch = torch.randn(MIB // 8, device="cuda")
        seen = torch.cat([seen, batch])  # @concatenated


@torch.no_grad()
def static_input():
    """Nothing is allocated between the calls of the model, so only its own allocations show the loop."""
    model, x = nn.Linear(512, 512).cuda(), torch.ones(512, 512, device="cuda")
    return [model(x) for _ in range(100)]  # @outputs


def now_and_then():
    kept = []
    for step, predictions in enumerate(training(200)):
        if step % 20 == 0:
            kept.append(predictions.repeat(8, 1))  # @copy


def window():
    kept = collections.deque(maxlen=70)
    for predictions in training():
        kept.append(predictions)


def sawtooth():
    kept = []
    for predictions in training(130):
        kept = [*kept, predictions] if len(kept) < 45 else []


def cache():
    cached = {}
    for predictions in training(300):
        cached.setdefault(random.randrange(60), predictions)


def trickle():
    kept = []
    for predictions in training():
        kept.append(predictions.mean())


def deep_model():
    """Builds many layers, and runs them forward and backward once, from a loop."""
    layers = [nn.Linear(512, 512, device="cuda") for _ in range(60)]
    x = torch.randn(512, 512, device="cuda")
    for layer in layers:
        x = layer(x).tanh()
    x.sum().backward()


def fragmented():
    """Every other block of a large segment is freed. With expandable segments the holes can be given back."""
    limit_memory(1100 * MIB)
    block(1000 * MIB)
    pieces = [block(100 * MIB) for _ in range(10)]
    del pieces[::2]
    block(300 * MIB)  # @large


def too_large():
    limit_memory(500 * MIB)
    weights = [block(40 * MIB) for _ in range(10)]
    return weights, block(200 * MIB)


def batch_size_search():
    limit_memory(500 * MIB)
    size = 2048 * MIB
    while True:
        try:
            block(size)
            break
        except torch.OutOfMemoryError:
            size //= 2
    for _ in training(20):
        pass


def emptied_cache():
    """Needs a card that is nearly full: the cached segment must go before the larger one fits."""
    free = torch.cuda.mem_get_info()[0]
    block(free * 6 // 10)
    block(free * 7 // 10)


def captured(size, total, pool=None):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, pool=pool):  # @pooled
        total.copy_(torch.ones(size // 4, device="cuda").sum())
    return graph


def hoarded_graphs():
    """A graph for every request, and all are kept. Fixed: each is deleted after use."""
    total, graphs = torch.zeros((), device="cuda"), []
    for request in range(100):
        graphs = [*([] if FIXED else graphs), captured((12 + request % 7) * MIB, total)]
        graphs[-1].replay()


def smallest_first():
    """One shared pool, whose blocks are each too small for the next capture. Fixed: the largest comes first."""
    total, pool = torch.zeros((), device="cuda"), torch.cuda.graph_pool_handle()
    graphs = [captured(size * MIB, total, pool) for size in sorted(range(40, 120, 8), reverse=FIXED)]
    for step in range(100):
        graphs[step % len(graphs)].replay()


def random_history():
    """Prints, for each step, what a plain dictionary and PyTorch each say is alive."""
    x, alive, own_pool = torch.ones(8, device="cuda"), {}, torch.cuda.MemPool()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        x.add_(1)
    for _ in range(25):
        graph.replay()
        for _ in range(40):
            slot, size = random.randrange(30), random.choice([512, 40 * 512, 3 * MIB, 11 * MIB, 30 * MIB])
            if random.random() < 0.4:
                alive.pop(slot, None)
            elif random.random() < 0.1 and "--mem-pool" in sys.argv:
                with torch.cuda.use_mem_pool(own_pool):
                    alive[slot] = block(size)
            else:
                alive[slot] = block(size)
        if random.random() < 0.3:
            torch.cuda.empty_cache()
        figures = {"allocated_bytes": torch.cuda.memory_allocated(), "reserved_bytes": torch.cuda.memory_reserved()}
        print(json.dumps(figures | {"tensors": len(alive)}))
    return alive, own_pool, graph, x


def eager():
    return list(training(10))


def compiled():
    model = torch.compile(nn.Sequential(nn.Linear(96, 96), nn.ReLU()).cuda(), mode="reduce-overhead", dynamic=True)
    for step in range(20):
        model(torch.ones(8 + step // 4 * 900, 96, device="cuda")).sum().backward()
        model.zero_grad()
    return model


def emptied():
    kept = list(training(10))[::3]
    block(200 * MIB)
    torch.cuda.empty_cache()
    return kept


random.seed(4)
result = globals()[sys.argv[1]]()
if "--stats" in sys.argv:
    with open(sys.argv[-1], "wb") as file:
        pickle.dump({"stats": dict(torch.cuda.memory_stats()), "snapshot": torch.cuda.memory._snapshot()}, file)
