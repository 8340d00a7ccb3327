"""Graphs that compute the wrong thing and raise nothing, and programs that only look like that.

The first argument names one, and the second its cure.
"""

import collections
import sys
import types

import numpy
import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

CURE = sys.argv[2] if len(sys.argv) > 2 else None
STEPS = 60


def ones(*shape, **options):
    return torch.ones(*shape, device="cuda", **options)


def capture(work, **options):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        result = work()
    return graph, result


def replay(*graphs):
    for _ in range(STEPS):
        for graph in graphs:
            graph.replay()


def with_gradients(model):
    for parameter in model.cuda().parameters():
        parameter.grad = torch.ones_like(parameter)
    return model


# ---- Operands that go stale


def attention(backend):
    def attend(*tensors):
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(*tensors)

    return attend


def half(*shape):
    return ones(*shape, dtype=torch.bfloat16)


OPERANDS = {
    "batched_product": lambda: (torch.bmm, half(4, 32, 32), half(4, 32, 32)),
    "vector_product": lambda: (torch.mv, ones(64, 64), ones(64)),
    "bias": lambda: (functional.linear, ones(32, 64), ones(64, 64), ones(64)),
    "convolution": lambda: (functional.conv2d, ones(2, 3, 16, 16), ones(8, 3, 3, 3)),
    "normalization": lambda: (functional.batch_norm, ones(2, 8, 4, 4), ones(8), ones(8), ones(8), ones(8)),
    "efficient_attention": lambda: (attention(SDPBackend.EFFICIENT_ATTENTION), *(half(1, 2, 64, 32) for _ in range(3))),
    "cudnn_attention": lambda: (attention(SDPBackend.CUDNN_ATTENTION), *(half(1, 2, 64, 64) for _ in range(3))),
    "broadcast": lambda: (torch.add, ones(8, 64), ones(64)),
    "reduction": lambda: (torch.sum, ones(8, 64)),
    "concatenation": lambda: (lambda *parts: torch.cat(parts), ones(64), ones(64), ones(64)),
    "dropout": lambda: (functional.dropout, ones(64)),
    "scalar_list": lambda: (lambda *tensors: torch._foreach_mul(tensors, [2.0, 3.0]), ones(64), ones(64)),
}


def operand():
    work, *inputs = OPERANDS[sys.argv[1]]()
    work(*inputs)
    graph, _ = capture(lambda: work(*inputs))
    if CURE:
        inputs[-1].copy_(torch.zeros_like(inputs[-1]))
    else:
        inputs[-1] = torch.zeros_like(inputs[-1])  # @renewed
    replay(graph)


def resumed_optimizer():
    model = with_gradients(nn.Linear(64, 64))
    optimizer = torch.optim.AdamW(model.parameters(), fused=True, capturable=True)
    optimizer.step()
    graph, _ = capture(optimizer.step)
    state = optimizer.state[model.bias]
    state["step"] = state["step"].zero_() if CURE else torch.zeros_like(state["step"])  # @resumed
    replay(graph)


def long_list_then_short():
    """The second kernel's list still holds the first one's later members."""
    kept, passing = [ones(64) for _ in range(2)], [ones(64) for _ in range(20)]
    torch._foreach_mul_(kept + passing, 2)
    graph, _ = capture(lambda: torch._foreach_mul_(kept, 2))
    passing.clear()
    replay(graph)


def whole_step():
    layers = (
        nn.Conv2d(3, 64, 3),
        nn.BatchNorm2d(64),
        nn.Flatten(2),
        nn.TransformerEncoderLayer(64, 4, 128, batch_first=True),
    )
    model, side = nn.Sequential(*layers).cuda(), torch.cuda.Stream()
    optimizer = torch.optim.AdamW(model.parameters(), fused=CURE == "fused", capturable=True)
    images, labels = ones(2, 3, 10, 10), torch.zeros(2, 64, dtype=torch.long, device="cuda")

    def step():
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            functional.cross_entropy(model(images), labels).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()

    with torch.cuda.stream(side):
        step()
    replay(capture(step, stream=side)[0])


# ---- Shared pools


def two_graphs(x, shares=True):
    first, a = capture(lambda: (x * 3).sin())
    second, b = capture(x.cos, pool=first.pool() if shares else None)  # @second
    return first, a, second, b


def read_after_other():
    x = ones(256)
    first, a, second, b = two_graphs(x, CURE != "own-pool")
    for _ in range(STEPS):
        second.replay()
        result = b.clone() if CURE == "clone" else b
        first.replay()  # @overwrites
        result[3].item()  # @read


def sum_after_other():
    x = ones(256)
    first, a, second, b = two_graphs(x)
    for _ in range(STEPS):
        for graph in (first, second) if CURE else (second, first):
            graph.replay()
        x.add_(a + b)


def pipeline():
    """One forward, one backward: the schedule of a pipeline's middle stage."""
    inputs = [ones(256, requires_grad=True) for _ in range(3)]

    def stage(x):
        return x.exp().tanh().square()

    if CURE:
        stages = [torch.cuda.make_graphed_callables(stage, (x,)) for x in inputs]
    else:
        stages = torch.cuda.make_graphed_callables((stage,) * 3, tuple((x,) for x in inputs))
    for _ in range(STEPS):
        waiting = collections.deque()
        for run, x in zip(stages, inputs, strict=True):
            waiting.append(run(x).sum())
            if len(waiting) == 2:
                waiting.popleft().backward()
        waiting.popleft().backward()


def layers_in_order():
    layers = tuple(nn.Sequential(nn.Linear(64, 64), nn.GELU(), nn.Linear(64, 64)).cuda() for _ in range(3))
    model = nn.Sequential(
        *torch.cuda.make_graphed_callables(layers, tuple((ones(8, 64, requires_grad=True),) for _ in layers))
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(STEPS):
        model(ones(8, 64, requires_grad=True)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def buckets_in_any_order():
    x, pool, total = ones(64, 256), torch.cuda.graph_pool_handle(), ones(256)
    graphs = [capture(lambda rows=rows: (x[:rows] * 2).tanh().sum(0), pool=pool) for rows in (64, 8, 32, 1, 16)]
    for graph, _ in reversed(graphs):
        graph.replay()
    for step in range(STEPS):
        graph, output = graphs[step * 7 % 5]
        graph.replay()
        output.cpu() if step % 2 else total.add_(output)


def pieces_in_any_order():
    """As a server runs them: eager work between the pieces of one size, and the sizes in any order."""
    x, pool, sizes = ones(64, 256), torch.cuda.graph_pool_handle(), []
    for rows in (64, 32, 8):
        first, (hidden, between) = capture(lambda rows=rows: (x[:rows].sin().cos(), x.new_empty(rows, 256)), pool=pool)
        second, output = capture(lambda hidden=hidden, between=between: (hidden + between).tanh(), pool=pool)
        sizes.append((first, hidden, between, second, output))
    for step in range(STEPS):
        first, hidden, between, second, output = sizes[step * step % 7 % 3]
        first.replay()
        torch.mul(hidden, 2, out=between)
        second.replay()
        output.cpu()


def on_two_streams():
    x = ones(256)
    first, _, second, _ = two_graphs(x, CURE != "own-pool")
    main, side, relay = torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()
    for _ in range(STEPS):
        first.replay()
        if CURE == "relay":
            relay.wait_stream(main)
            side.wait_stream(relay)
        elif CURE == "event":
            main.record_event().synchronize()
        elif CURE == "poll":
            done = main.record_event()
            while not done.query():
                pass
        with torch.cuda.stream(side):
            second.replay()  # @beside
        main.wait_stream(side)


# ---- State


class Momentum(torch.optim.Optimizer):
    def __init__(self, parameters, rate):
        super().__init__(parameters, {"lr": 0.1})
        self.rate = rate

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for parameter in group["params"]:
                state = self.state[parameter]
                if not state:
                    state["velocity"] = torch.zeros_like(parameter)  # @velocity
                state["velocity"].mul_(0.9).add_(parameter.grad)
                if self.rate is None:
                    parameter.sub_(state["velocity"], alpha=group["lr"])  # @stepped
                else:
                    parameter.sub_(state["velocity"] * self.rate)


def own_optimizer():
    model = with_gradients(nn.Linear(64, 64))
    optimizer = Momentum(model.parameters(), None)
    if CURE:
        optimizer.step()
    replay(capture(optimizer.step)[0])


def graph_for_each_batch_size():
    model = nn.Linear(256, 256).cuda()
    optimizer, graphs = torch.optim.SGD(model.parameters(), lr=0.1), []
    for batch in (ones(8, 256), ones(16, 256)):
        with torch.cuda.stream(torch.cuda.Stream()):
            model(batch).sum().backward()
        optimizer.zero_grad(set_to_none=not CURE)
        graphs.append((capture(lambda batch=batch: model(batch).sum().backward())[0], batch))
        if not CURE and len(graphs) == 1:
            model.zero_grad()  # @dropped
    for step in range(STEPS):
        graphs[step % 2][0].replay()
        optimizer.step()
        if CURE:
            optimizer.zero_grad(set_to_none=False)


def gradients_copied_out():
    model, x, kept = nn.Linear(256, 256, bias=False).cuda(), ones(8, 256), ones(256, 256)

    def work():
        model(x).sum().backward()
        kept.copy_(model.weight.grad)

    with torch.cuda.stream(torch.cuda.Stream()):
        work()
    model.zero_grad()
    graph, _ = capture(work)
    model.zero_grad()
    replay(graph)


def position_in_cache():
    class Decoder:
        rows, position = ones(STEPS, 256), 0

        def store(self, row):
            if CURE:
                self.rows.index_copy_(0, index, row[None])
            else:
                self.rows[self.position] = row * 2  # @position

    decoder, row, index = Decoder(), ones(256), ones(1, dtype=torch.long)
    decoder.position = 0
    graph, _ = capture(lambda: decoder.store(row))
    for decoder.position in range(STEPS):
        index.fill_(decoder.position)
        graph.replay()


def cold_step():
    """The state takes the blocks that the activations have just left."""
    model, x = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 64)).cuda(), ones(64, 64)
    optimizer, side = torch.optim.AdamW(model.parameters(), fused=True, capturable=True), torch.cuda.Stream()
    with torch.cuda.stream(side):
        model(x).sum().backward()
        if CURE:
            optimizer.step()
        optimizer.zero_grad()
    replay(capture(lambda: (model(x).sum().backward(), optimizer.step()), stream=side)[0])


def cold_scaler():
    scaler, loss = torch.amp.GradScaler(), ones(())
    if CURE:
        scaler.scale(loss)
    replay(capture(lambda: scaler.scale(loss))[0])  # @scaled


class Meter:
    def __init__(self):
        self.average = self.total = None

    def update(self, x):
        if self.average is None:
            self.average = torch.zeros_like(x)  # @average
        self.average.lerp_(x, 0.1)

    def add_up(self, x):
        self.total = torch.zeros_like(x)
        for _ in range(3):
            self.total += x


def running_average():
    meter, x = Meter(), ones(64)
    if CURE:
        meter.update(x)
    replay(capture(lambda: meter.update(x))[0])


def sum_of_the_step():
    meter, x = Meter(), ones(64)
    replay(capture(lambda: meter.add_up(x))[0])


# ---- Outputs that are kept


def window_of_losses():
    x = ones(64)
    graph, loss = capture(x.sum)
    log = types.SimpleNamespace(recent=collections.deque(maxlen=20))
    for _ in range(STEPS):
        graph.replay()
        log.recent.append(loss.clone() if CURE else loss)


def graphed_predictions():
    model = torch.cuda.make_graphed_callables(nn.Linear(64, 64).cuda().requires_grad_(False), (ones(8, 64),))
    predictions = {}
    for batch in range(STEPS):
        output = model(ones(8, 64))
        predictions[batch] = output.cpu() if CURE else output[:4]


def static_buffer():
    x, out, results = ones(64), ones(64), []
    graph, _ = capture(lambda: torch.tanh(x, out=out))
    for _ in range(3):
        graph.replay()
        results.append(out.clone() if CURE else out)
    return results


def lists_built_once():
    x, inputs = ones(STEPS, 64), []
    graph, y = capture(x.tanh)
    pair, for_each_layer, rows = [y, y], [y] * 24, []
    for step in range(STEPS):
        graph.replay()
        inputs.append(x)
        rows.append(y[step])
    return pair, for_each_layer, inputs, rows


# ---- Pinned buffers


def staged(buffer, target):
    return capture(lambda: target.copy_(buffer, non_blocking=True))[0]  # @staged


def refilled_between_logs():
    staging, x = torch.zeros(64, pin_memory=True), ones(64)
    graph = staged(staging, x)
    for step in range(STEPS):
        staging.copy_(torch.ones(64))
        graph.replay()
        if CURE or step % 10 == 9:
            x.sum().item()


def double_buffer():
    halves, x = torch.zeros(2, 64, pin_memory=True), ones(64)
    graphs, events = [staged(half, x) for half in halves], [torch.cuda.Event() for _ in halves]
    for step in range(STEPS):
        if CURE:
            events[step % 2].synchronize()
        halves[step % 2].fill_(step)
        graphs[step % 2].replay()
        events[step % 2].record()


def several_replays_of_a_batch():
    staging, x = torch.zeros(64, pin_memory=True), ones(64)
    graph = staged(staging, x)
    for _ in range(8):
        torch.cuda.current_stream().synchronize()
        for index in range(64):
            staging[index] = index
        for _ in range(12):
            graph.replay()


def through_numpy():
    staging, x = torch.zeros(64, pin_memory=True), ones(64)
    graph = staged(staging, x)
    for step in range(STEPS):
        staging.numpy()[:] = step
        graph.replay()


# ---- Numbers


def schedule_by_hand():
    model = with_gradients(nn.Linear(64, 64))
    optimizer = torch.optim.AdamW(model.parameters(), capturable=True, fused=True)
    if CURE == "tensor":
        optimizer.param_groups[0]["lr"] = ones(())
    optimizer.step()
    graph, _ = capture(optimizer.step)  # @optimized
    for step in range(STEPS):
        graph.replay()
        for group in optimizer.param_groups:
            if CURE == "tensor":
                group["lr"].fill_(numpy.cos(step / STEPS))
            elif step % 20 == 19:
                group["lr"] = numpy.cos(step / STEPS)
                graph = capture(optimizer.step)[0] if CURE == "again" else graph


def own_schedule():
    model = with_gradients(nn.Linear(64, 64))
    optimizer = Momentum(model.parameters(), ones(()) if CURE else None)
    optimizer.step()
    graph, _ = capture(optimizer.step)
    for _ in range(STEPS):
        graph.replay()
        optimizer.param_groups[0]["lr"] *= 0.9
        if CURE:
            optimizer.rate.fill_(optimizer.param_groups[0]["lr"])


def other_optimizer():
    body, head = with_gradients(nn.Linear(64, 64)), with_gradients(nn.Linear(64, 64))
    captured, eager = (torch.optim.SGD(part.parameters(), lr=0.1) for part in (body, head))
    schedule = torch.optim.lr_scheduler.ExponentialLR(eager, 0.9)
    graph, _ = capture(captured.step)
    for _ in range(STEPS):
        graph.replay()
        eager.step()
        schedule.step()


def rising_dropout():
    model, spare, x = nn.Sequential(nn.Tanh(), nn.Dropout(0.1)), nn.Dropout(0.1), ones(64)
    graph, _ = capture(lambda: model(x))
    for step in range(STEPS):
        graph.replay()
        (spare if CURE else model[1]).p = 0.1 + step / 200


def weight_in_settings():
    settings, x = {"beta": ones(()) if CURE else 0.0}, ones(64)
    graph, _ = capture(lambda: x.square() + settings["beta"] * x.exp())  # @weighted
    for _ in range(STEPS):
        graph.replay()
        settings["beta"] += 0.01


def branch_on_step():
    def work(step):
        return x + 1 if step % 2 else x - 1

    x, graph = ones(64), torch.cuda.CUDAGraph()
    for step in range(STEPS):
        if not step:
            with torch.cuda.graph(graph):
                work(step)  # @branched
        graph.replay()


def namesakes():
    """Numbers change that have the names of what the graph uses, or for each of whose values there is a graph."""

    def work(x):
        loss = x.sum()
        return loss * 2

    x, loss, graphs = ones(64), 0.0, {}
    graph, _ = capture(lambda: work(x))
    for scale in (0.5, 2.0):
        graphs[scale] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graphs[scale]):
            x * scale
    for _ in range(STEPS):
        graph.replay()
        loss += 0.5
        for scale in graphs:
            graphs[scale].replay()


result = operand() if sys.argv[1] in OPERANDS else globals()[sys.argv[1]]()
