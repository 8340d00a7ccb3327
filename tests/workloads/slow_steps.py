"""Steps that are slower than they need be, and steps that only look so.

The first argument names one, and the second its cure.
"""

import json
import os
import random
import sys
import threading
import time

import torch
import torch.distributed as dist
from ranks import join_ranks
from torch import nn

CURE = sys.argv[2] if len(sys.argv) > 2 else None
random.seed(0)


def ones(*shape):
    return torch.ones(*shape, device="cuda")


def layers(count=4):
    return nn.Sequential(*(nn.Sequential(nn.Linear(64, 64), nn.Tanh()) for _ in range(count))).cuda()


def capture(work):
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()  # @captured
    return graph


def graphed(function, **options):
    return torch.compile(function, mode="reduce-overhead", **options)


class Rows(torch.utils.data.Dataset):
    def __init__(self, count, seconds):
        self.count, self.seconds, self.spent = count, seconds, []

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        began = time.perf_counter()
        time.sleep(self.seconds)
        self.spent.append(time.perf_counter() - began)
        return torch.ones(64)


# ---- Graphs that PyTorch skips, and compiling that goes on


def running_mean():
    mean = ones(64)

    def follow(x, mean):
        mean.mul_(0.9).add_(x.mean(0))  # @in-place
        return (x - mean).relu()

    torch.compiler.config.force_disable_caches = True  # neither the mark nor the lines are part of their keys
    if CURE:
        torch._dynamo.mark_static_address(mean)
    step = graphed(follow)
    for _ in range(150):
        step(ones(8, 64), mean)  # @follow


def host_positions():
    positions = torch.arange(64.0, device="cuda" if CURE else "cpu")
    torch._inductor.config.graph_partition = False
    step = graphed(lambda x: (x * positions.cuda()).sin() @ x.T)
    for _ in range(150):
        step(ones(8, 64))  # @positions


def step_as_int():
    step, number = graphed(lambda x, number: (x * (1 - number / 200)).sin() @ x.T), ones(1)
    for count in range(150):
        step(ones(8, 64), number.fill_(count) if CURE else count)  # @counted


def skipped_once():
    """A region that is skipped costs nothing if it hardly runs."""
    total, step = ones(64), graphed(lambda x: x.sin() @ x.T)
    graphed(lambda total: total.mul_(2).cos())(total)
    for _ in range(150):
        step(ones(8, 64))


def named_stage():
    torch._dynamo.config.recompile_limit = 2
    step = torch.compile(lambda x, stage: x.sin() * len(stage), backend="eager")  # @staged
    for index in range(150):
        step(ones(8, 64), "train" if CURE else "private" + "x" * (index % 7))


def growing_context():
    torch._dynamo.config.recompile_limit = 32
    model = torch.compile(layers(1), backend="eager", dynamic=bool(CURE))
    for index in range(120):
        model(ones(8 + index // 20, 64))


def compiled_for_evaluation():
    model = torch.compile(layers(1), backend="eager", dynamic=False)
    optimizer = torch.optim.SGD(model.parameters())
    for index in range(120):
        model(ones(5 if index % 40 == 39 else 8, 64)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        if index % 50 == 49:
            with torch.no_grad():
                model(ones(16, 64))


# ---- Steps without their graph


def long_batches():
    model = layers()
    optimizer = (torch.optim.SGD if CURE == "unseen-optimizer" else torch.optim.Adam)(model.parameters())
    batches = {rows: ones(rows, 64) for rows in (16, 48)}
    graphs = {
        rows: capture(lambda rows=rows: model(batches[rows]).sum().backward())
        for rows in (batches if CURE == "cured" else [16])
    }
    for index in range(200):
        rows = 48 if index % 4 == 3 else 16
        if rows in graphs:
            graphs[rows].replay()
        else:
            model(batches[rows]).sum().backward()  # @fallback
        optimizer.step()
        torch.cuda.synchronize()


@torch.no_grad()
def odd_sizes():
    model, batch = layers(), ones(64, 64)
    graphs = {rows: capture(lambda rows=rows: model(batch[:rows])) for rows in (8, 16, 64)}
    for index in range(300):
        rows = (8, 16, 40)[index % 3]
        if rows in graphs or CURE:
            graphs.get(rows, graphs[64]).replay()
        else:
            model(batch[:rows])  # @odd
        torch.cuda.synchronize()


def eager_evaluation():
    model, batch = layers(), ones(16, 64)
    graph = capture(lambda: model(batch).sum().backward())
    for index in range(300):
        graph.replay()
        if index % 100 == 50:
            with torch.no_grad():
                for _ in range(60):
                    model(ones(128, 64))


# ---- Notes


def tidy_requests():
    model = layers(1)
    for _ in range(60):
        model(ones(1 << 16, 64))
        if not CURE:
            torch.cuda.empty_cache()  # @emptied


def crowded_device():
    """Each of the two streams caches a block that the device has room for only once."""
    model, streams = layers(1), [torch.cuda.Stream(), torch.cuda.Stream()]
    for _ in range(60):
        model(ones(8, 64))
        for stream in streams:
            with torch.cuda.stream(stream):
                torch.empty(50 << 30, dtype=torch.uint8, device="cuda")


def tidy_epochs():
    model = layers(1)
    for index in range(120):
        model(ones(1 << 16, 64))
        if index % 40 == 39:
            torch.cuda.empty_cache()


def finished_rows():
    model = layers(1)
    for _ in range(60):
        finished = model(ones(24, 64)).sum(1) > 0
        finished.tolist() if CURE else [row for row in range(24) if finished[row]]  # @asked


def logged_metrics():
    model = layers(1)
    for _ in range(60):
        output = model(ones(24, 64))
        output.mean().item(), output.std().item(), output.max().item()


def waits_in_a_long_step():
    model = layers(1)
    for _ in range(20):
        [value.item() for value in model(ones(10, 64)).sum(1)]
        time.sleep(0.02)


def graph_for_each_buffer():
    buffers = [ones(64) for _ in range(12)]
    groups = [buffers] if CURE else [[buffer] for buffer in buffers]
    graphs = [capture(lambda group=group: [buffer.mul_(0.5) for buffer in group]) for group in groups]
    for _ in range(100):
        for graph in graphs:
            graph.replay()


def read_batches(seconds):
    for _ in range(60):
        time.sleep(seconds)
        yield torch.ones(8, 64)


def own_reader():
    model = layers(1)
    for batch in read_batches(0 if CURE else 0.03):  # @reader
        model(batch.cuda())


def slow_but_not_loading():
    model = layers(1)
    for batch in torch.utils.data.DataLoader(Rows(60, 0)):
        model(batch.cuda())
        time.sleep(0.03)


# ---- Planted delays. Each prints what its own clock saw of every step.


def timed(spent, work):
    began = time.perf_counter()
    work()
    spent.append(time.perf_counter() - began)


def planted():
    model, rows, batch = layers(), Rows(80, 0.02), ones(1, 64)
    optimizer = torch.optim.SGD(model.parameters())
    truth = {"data": rows.spent, "eager": [], "device": [], "other": []}

    def train():
        for _ in range(6):
            model(batch).sum().backward()  # @trained
        optimizer.step()
        optimizer.zero_grad()

    for step, _ in enumerate(torch.utils.data.DataLoader(rows)):  # @loader
        timed(truth["eager"], train)
        batch = ones(1, 64)
        timed(truth["device"], torch.cuda.synchronize)  # @synchronized
        timed(truth["other"], lambda step=step: time.sleep(0.2 if step == 49 else 0.012))  # @slept
        batch = ones(1, 64)
    print(json.dumps(truth))


def late_rank():
    join_ranks()
    model, truth = layers(1), []
    for _ in range(60):
        output = model(ones(8, 64)).detach()
        time.sleep(0.02 * dist.get_rank())
        timed(truth, lambda output=output: (dist.all_reduce(output), torch.cuda.synchronize()))
    if not dist.get_rank():
        print(json.dumps({"ranks": truth}))
    dist.destroy_process_group()


def ahead_of_its_peer():
    from torch.distributed.fsdp import fully_shard

    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    join_ranks()
    model = nn.Sequential(*(nn.Linear(2048, 2048) for _ in range(4))).cuda()
    for part in (*model, model):
        fully_shard(part)
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(60):
        if step == 1 and dist.get_rank():
            time.sleep(3)
        model(ones(8, 2048)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    dist.destroy_process_group()


def replayed():
    buffer = ones(64)
    graph = capture(lambda: [buffer.mul_(0.5) for _ in range(2000)])
    for _ in range(60):
        graph.replay()
        time.sleep(0.02 if CURE else 0)
        torch.cuda.synchronize()


# ---- A step with all that stands in a capture's way. Cured, it is captured if the third argument says so.


def unready():
    model, batch, scale, weights = layers(2), ones(32, 64), ones(()), ones(64)
    optimizer = torch.optim.SGD(model.parameters())

    def watch():
        torch.ones(4, device="cuda").sum()  # @watcher

    def step():
        if CURE:
            loss = (model(batch) * weights).sum() * scale
        else:
            rows = torch.ones(random.randint(8, 64), 64, device="cuda")  # @rows
            output = model(rows)
            loss = (output * torch.ones(64).cuda()).sum()  # @uploaded
            loss = loss * scale.item()  # @item
            watcher = threading.Thread(target=watch)
            watcher.start()
            watcher.join()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    run = capture(step).replay if "captured" in sys.argv else step
    for _ in range(40):
        run()


globals()[sys.argv[1]]()
