"""Ways to break a capture in PyTorch. The first argument names one, and a second applies its cure."""

import gc
import sys
import threading

import torch
import torch.distributed as dist
from torch import nn

CURED = len(sys.argv) > 2
if sys.argv[1].startswith("ddp"):
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))
x, graph, side = torch.ones(8, 64, device="cuda"), torch.cuda.CUDAGraph(), torch.cuda.Stream()


def tensor_from_a_list():
    bias = torch.tensor([1.0] * 64, device="cuda")
    with torch.cuda.graph(graph):
        x.add_(bias if CURED else torch.tensor([1.0] * 64, device="cuda"))  # @listed
    return bias


def never_forked():
    """The work allocates nothing, so it is the join that fails."""
    with torch.cuda.graph(graph):
        if CURED:
            side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            x.tanh_()  # @unforked
        torch.cuda.current_stream().wait_stream(side)


def work_after_the_join():
    """One stream is joined through another, and the middle one goes on afterwards."""
    relay, last = torch.cuda.Stream(), torch.cuda.Stream()
    with torch.cuda.graph(graph):
        main = torch.cuda.current_stream()
        side.wait_stream(main)
        relay.wait_stream(main)  # @forked
        last.wait_stream(main)
        for stream, row in zip((side, relay, last), x, strict=False):
            with torch.cuda.stream(stream):
                row.tanh_()
        relay.wait_stream(side)
        main.wait_stream(relay)
        main.wait_stream(last)
        with torch.cuda.stream(relay):
            x[1].neg_()  # @late
        if CURED:
            main.wait_stream(relay)


def earlier_work():
    with torch.cuda.stream(side):
        x.tanh_()
    ready = side.record_event()
    if CURED:
        ready.synchronize()
    with torch.cuda.graph(graph):
        if not CURED:
            ready.wait()  # @waited
        x.neg_()


def query():
    done = torch.cuda.current_stream().record_event()
    with torch.cuda.graph(graph):
        x.neg_()
        CURED or done.query()  # @queried


def from_a_thread(action):
    with torch.cuda.graph(graph, capture_error_mode="thread_local" if CURED else "global"):
        x.neg_()
        thread = threading.Thread(target=action)
        thread.start()
        thread.join()


def query_in_thread():
    done = torch.cuda.current_stream().record_event()
    from_a_thread(lambda: done.query())  # @polled


def pinning_in_thread():
    from_a_thread(lambda: torch.ones(64).pin_memory())  # @pinning


def train_in_graph(model, steps, stream):
    with torch.cuda.stream(stream):
        for _ in range(steps):
            loss = model(x).sum()
            loss.backward()
    with torch.cuda.graph(graph, stream=side):
        model(x).sum().backward()  # @backward
    return model, loss


def default_stream_warm_up():
    return train_in_graph(nn.Linear(64, 64).cuda(), 3, side if CURED else None)


def ddp_on_default_stream():
    with torch.cuda.stream(side if CURED else None):
        model = nn.parallel.DistributedDataParallel(nn.Linear(64, 64).cuda())
    return train_in_graph(model, 11, side)


def ddp_warm_up():
    with torch.cuda.stream(side):
        model = nn.parallel.DistributedDataParallel(nn.Linear(64, 64).cuda())
    return train_in_graph(model, 11 if CURED else 5, side)


def collected():
    gc.disable()
    cycle = [torch.cuda.CUDAGraph()]
    cycle.append(cycle)
    with torch.cuda.graph(cycle[0]):
        x.neg_()
    del cycle
    if CURED:
        gc.collect()
    with torch.cuda.graph(graph):
        x.neg_()
        gc.collect()  # @collected


def own_generator():
    generator = torch.Generator("cuda")
    if CURED:
        graph.register_generator_state(generator)
    with torch.cuda.graph(graph):
        x.normal_(generator=generator)  # @drawn


def saved_state():
    generator = torch.cuda.default_generators[0]
    with torch.cuda.graph(graph):
        x.normal_()
        generator.graphsafe_get_state() if CURED else generator.get_offset()  # @saved


def seeded():
    torch.cuda.manual_seed(1)
    with torch.cuda.graph(graph):
        CURED or torch.cuda.manual_seed(2)  # @seeded
        x.normal_()


def scaler_step():
    layer, scaler = nn.Linear(64, 64).cuda(), torch.amp.GradScaler()
    optimizer = torch.optim.SGD(layer.parameters(), lr=0.1, fused=CURED)
    with torch.cuda.stream(side):
        scaler.scale(layer(x).sum()).backward()
    with torch.cuda.graph(graph, stream=side):
        scaler.step(optimizer)  # @unscaled
    return layer, scaler


kept = globals()[sys.argv[1]]()
for _ in range(30):
    graph.replay()
graph.reset()
if dist.is_initialized():
    dist.destroy_process_group()
