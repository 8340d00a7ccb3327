"""Programs whose findings should name a tensor, or what holds it. The first argument names one."""

import collections
import functools
import itertools
import json
import logging.handlers
import queue
import sys
import threading
import time

import torch
from torch import nn

FIXED = "--fixed" in sys.argv
STEP_SECONDS = 0.004  # walks are paced by the clock, and here kernels take no time


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(512, 512) for _ in range(3))
        self.register_buffer("scale", torch.ones(512))

    def forward(self, x):
        for layer in self.layers:
            x = layer(x).tanh()
        return x * self.scale


def training(steps=200):
    """Yields each step's output, with its graph."""
    model = Net().cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for _ in range(steps):
        output = model(torch.randn(512, 512, device="cuda"))
        optimizer.zero_grad()
        output.sum().backward()
        optimizer.step()
        time.sleep(STEP_SECONDS)
        yield output


def kept(output):
    return output.detach().cpu() if FIXED else output.detach()


class Callback:
    __slots__ = ("seen",)


def callbacks():
    hooks = {"metrics": Callback()}
    hooks["metrics"].seen = collections.deque()
    for step, output in enumerate(training()):
        hooks["metrics"].seen.append((step, kept(output)))


def failures():
    def check(output):
        raise ValueError(len(output))

    errors = []
    for output in training():
        try:
            check(output.detach())
        except ValueError as error:
            errors.append(str(error) if FIXED else error)


def mixed_sizes():
    """The last of the tensors under one path is a small one."""
    seen = []
    for output in training():
        seen += [output.detach().clone(), output.detach()[0].clone()]


def closure():
    def make_logger():
        rows = []
        return lambda output: rows.append({"logits": kept(output)})

    log = make_logger()
    for output in training():
        log(output)


def worker():
    """The main thread only waits."""

    def serve():
        answers = {}
        for request, output in enumerate(training(600)):
            answers[request] = kept(output)

    thread = threading.Thread(target=serve)
    thread.start()
    thread.join()


class Guarded(torch.Tensor):
    calls = 0

    @classmethod
    def __torch_function__(cls, *_, **__):
        cls.calls += 1
        raise RuntimeError


def subclass():
    guarded = []
    for output in training():
        guarded.append(kept(output).as_subclass(Guarded))
    assert Guarded.calls == 0


def running_sum():
    model, total = Net().cuda(), 0
    for _ in range(200):
        loss = model(torch.randn(512, 512, device="cuda")).mean()
        total = total + (loss.item() if FIXED else loss)
        time.sleep(2 * STEP_SECONDS)


def table_of_losses():
    """One line makes the large logits, which a variable holds, and the small cast of a weight, which leaks."""
    model, head, losses = Net().cuda(), nn.Linear(512, 4096).cuda(), torch.zeros(16)
    for batch in range(len(losses)):
        with torch.autocast("cuda"):
            logits = head(model(torch.randn(8192, 512, device="cuda")))
        losses[batch] = logits.mean().item() if FIXED else logits.mean()
        time.sleep(10 * STEP_SECONDS)


def native():
    """C++ holds the tensors, as it would in an extension."""
    store = torch._C.ScriptList([torch.empty(0)])
    for output in training():
        store.append(kept(output))


def until_full():
    torch.cuda.set_per_process_memory_fraction((200 << 20) / torch.cuda.get_device_properties(0).total_memory)
    embeddings = []
    for output in training(400):
        embeddings.append(kept(output))


def until_full_in_worker():
    """As in a worker of multiprocessing, which catches the exception. It is over before work asks for a walk."""

    def work():
        batches = []
        for _ in range(1000):
            batches.append(torch.ones(1 << 20, device="cuda") * 2)

    torch.cuda.set_per_process_memory_fraction((200 << 20) / torch.cuda.get_device_properties(0).total_memory)
    try:
        work()
    except torch.OutOfMemoryError as error:
        print(repr(error), file=sys.stderr)
    sys.exit(1)


def replaced_buffer():
    global model
    model, graph, x = Net().cuda().requires_grad_(False), torch.cuda.CUDAGraph(), torch.ones(512, device="cuda")
    model(x)
    with torch.cuda.graph(graph):
        model(x)
    for step in range(60):
        if step == 30:
            new = torch.ones(512, device="cuda")
            model.scale = model.scale.copy_(new) if FIXED else new
        graph.replay()


def cached():
    @functools.cache
    def mask(lengths):
        return torch.ones(512, 512, device="cuda")

    for output in training():
        mask(len(output) if FIXED else torch.tensor(len(output)))


def limited_cache():
    @functools.lru_cache(maxsize=300 if FIXED else 300_000)
    def mask(step):
        return torch.ones(512, 512, device="cuda")

    for step, _ in enumerate(training(100)):
        mask(step)


def limited_window():
    class Window(collections.deque):
        maxlen = property(lambda self: sys.exit("the program's code has run"))

    window = Window(maxlen=300 if FIXED else 300_000)
    for output in training(100):
        window.append({"logits": output.detach()})


def hooked():
    model = Net().cuda()
    for _ in range(60):
        seen = []
        handle = model.register_forward_hook(lambda _, __, output, seen=seen: seen.append(output.detach()))
        model(torch.ones(512, 512, device="cuda"))
        if FIXED:
            handle.remove()
        time.sleep(STEP_SECONDS)


def logged():
    log = logging.getLogger("training")
    log.addHandler(logging.handlers.BufferingHandler(10_000))
    for output in training():
        log.warning("%s", kept(output))


def cycled():
    """The iterator keeps every batch, and no variable leads to it."""
    batches = (torch.empty(512, 512, device="cuda") for _ in itertools.count())
    for _, batch in zip(training(), itertools.cycle(batches), strict=False):
        batch.add_(1)


def prefetched():
    """Two batches come for each that is taken."""
    batches = queue.Queue(8 if FIXED else 0)
    for _ in training():
        for _ in range(2):
            batches.full() or batches.put(torch.empty(512, 512, device="cuda"))
        batches.get()


def handles():
    torch.distributed.init_process_group("nccl")
    pending = []
    for output in training():
        pending.append(torch.distributed.all_reduce(output.detach(), async_op=True))
        if FIXED:
            pending.pop().wait()
    torch.distributed.destroy_process_group()


def healthy():
    for _ in training(100):
        pass


def compiled():
    """Prints what must not depend on whether the interpreter is asked."""
    model = torch.compile(Net().cuda(), backend="cudagraphs")
    optimizer, addresses = torch.optim.AdamW(model.parameters()), []
    first = torch.empty(1, device="cuda")
    for _ in range(40):
        torch.compiler.cudagraph_mark_step_begin()
        model(torch.randn(8, 512, device="cuda")).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        addresses.append(torch.empty(1, device="cuda").data_ptr() - first.data_ptr())
    print(json.dumps([addresses, torch.cuda.memory_stats(), torch._dynamo.utils.counters["frames"]]))


globals()[sys.argv[1]]()
