"""Programs that fill a card of 2 GiB, or waste memory. The first argument names one, and the second its cure."""

import ctypes
import gc
import io
import os
import sys
import threading
import time

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint as recomputed

CURE = sys.argv[2] if len(sys.argv) > 2 else None
MIB = 1 << 20


def block(mebibytes):
    return torch.empty(int(mebibytes * MIB), dtype=torch.uint8, device="cuda")


def work(mebibytes, total):
    total.add_(block(mebibytes).fill_(1)[:8])  # @scratch


def configure(setting):
    torch.cuda.memory._set_allocator_settings(setting)


def mlp(width=1024, depth=4):
    return nn.Sequential(*(nn.Linear(width, width) for _ in range(depth))).cuda()


def train(model, steps, batch=64):
    optimizer = torch.optim.AdamW(model.parameters())
    for step in range(steps):
        output = model(torch.ones(batch, model[0].in_features, device="cuda"))
        output.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        yield step


def replay(*graphs):
    for _ in range(30):
        for graph in graphs:
            graph.replay()


def static_inputs():
    total, graphs, inputs, pool = block(1)[:8], [], [], torch.cuda.graph_pool_handle()
    for _ in range(8):
        inputs.append(inputs[0] if CURE and inputs else block(300))  # @static
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], pool=pool):
            total.add_(inputs[-1][:8])
    replay(*graphs)


def accumulators():
    """Each gradient crosses to the stream on which its parameter was first used, and so waits for the end."""
    weight, side = torch.ones(32 * MIB, device="cuda", requires_grad=True), torch.cuda.Stream()
    with torch.cuda.stream(side):
        first_use = weight.sum()
        first_use.backward()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=side if CURE else None):
        for _ in range(20):
            (weight * 2).sum().backward()  # @accumulated
    replay(graph)


def buckets():
    total, graphs = block(1)[:8], []
    pool = torch.cuda.graph_pool_handle() if CURE else None
    for size in (700, 500, 400, 300):
        graphs.append(torch.cuda.CUDAGraph())
        with torch.cuda.graph(graphs[-1], pool=pool):
            work(size, total)
    replay(*graphs)


def validation():
    """Three graphs fit, and then an eager validation does not."""
    total, graphs = block(1)[:8], [torch.cuda.CUDAGraph() for _ in range(3)]
    pool = torch.cuda.graph_pool_handle() if CURE else None
    for graph in graphs:
        with torch.cuda.graph(graph, pool=pool):
            work(500, total)
    replay(*graphs)
    block(600)


def idle_pool():
    total, graph, second = block(1)[:8], torch.cuda.CUDAGraph(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work(1200, total)
    replay(graph)
    if CURE == "capture":
        with torch.cuda.graph(second, pool=graph.pool()):
            total.add_(block(900)[:8])
        return replay(second)
    if CURE == "delete":
        del graph
    return total.add_(block(900)[:8])


def compiled_pool():
    def scratch(x, size):
        return x + torch.ones(size, device="cuda").cumsum(0)[:8]

    x = torch.ones(8, device="cuda")
    step = torch.compile(scratch, backend="eager" if CURE == "no-graphs" else "cudagraphs", dynamic=False)
    for _ in range(30):
        step(x, 150 * MIB)
    for _ in range(30):
        (step if CURE == "compile" else scratch)(x, 120 * MIB)


def prefetch():
    if CURE == "setting":
        configure("graph_capture_record_stream_reuse:True")
    total, side, graph = block(1)[:8], torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        main = torch.cuda.current_stream()
        for layer in range(40):
            shard = block(90 - layer).fill_(0)  # @shard
            side.wait_stream(main)
            with torch.cuda.stream(side):
                total.add_(shard[:8])
            if CURE != "join":
                shard.record_stream(side)
            main.wait_stream(side)
            del shard
    replay(graph)


def forked_capture():
    """Each branch allocates for its own stream, and none is marked."""
    total, graph, sides = block(1)[:8], torch.cuda.CUDAGraph(), [torch.cuda.Stream() for _ in range(2)]
    with torch.cuda.graph(graph):
        for side in sides * 3:
            side.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(side):
                work(400, total)
            torch.cuda.current_stream().wait_stream(side)
    replay(graph)


def late_free():
    total, graph, cache = block(1)[:8], torch.cuda.CUDAGraph(), {"table": block(1100)}
    if CURE:
        cache.clear()
    with torch.cuda.graph(graph):
        cache.clear()  # @cleared
        work(800, total)
    replay(graph)


def bare_capture():
    """capture_begin does not empty the cache, as torch.cuda.graph does."""
    total, graph = block(1)[:8], torch.cuda.CUDAGraph()
    work(1100, total)
    if CURE:
        torch.cuda.empty_cache()
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.capture_begin()
        work(1100, total)
        graph.capture_end()
    replay(graph)


def library():
    block(1500)  # @cached
    if CURE:
        torch.cuda.empty_cache()
    sys.exit(
        ctypes.CDLL("libcuda.so.1").cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(600 * MIB)) != 0
    )


def own_pool():
    pool = torch.cuda.MemPool(use_on_oom=CURE == "setting")
    with torch.cuda.use_mem_pool(pool):
        block(1200)  # @pooled
    if CURE == "delete":
        del pool
    block(900)


def pinned_down():
    if CURE == "expandable":
        configure("expandable_segments:True")
    statistics = []
    for size in (900, 1000):
        block(size)  # @batch
        if CURE == "empty":
            torch.cuda.empty_cache()
        statistics.append(block(25))  # @statistic


def other_stream():
    if CURE == "expandable":
        configure("expandable_segments:True")
    with torch.cuda.stream(torch.cuda.current_stream() if CURE == "one" else torch.cuda.Stream()):
        block(1400)  # @staging
        kept = block(400)
    return kept, block(800)


def scattered_pages():
    """Each page of an expandable segment keeps one tensor that lasts."""
    configure("expandable_segments:True")
    if CURE:
        lasting, passing = [block(2) for _ in range(80)], [block(18) for _ in range(80)]
    else:
        lasting, passing = zip(*[(block(2), block(18)) for _ in range(80)], strict=True)
    del passing
    return lasting, block(600)


def workspaces():
    weights, streams = block(1500), [torch.cuda.Stream() for _ in range(2 if CURE == "fewer" else 30)]
    x = torch.ones(64, 64, device="cuda")
    for request in range(30):
        with torch.cuda.stream(streams[request % len(streams)]):
            x @ x  # @product
    return weights


def checkpoint():
    model, file = mlp(4096, 5), io.BytesIO()
    torch.save(
        {"model": model.state_dict(), "ema": {name: value + 0 for name, value in model.state_dict().items()}}, file
    )
    file.seek(0)
    state = torch.load(file, map_location="cpu" if CURE else None)  # @loaded
    model.load_state_dict(state["model"])
    list(train(model, 3))


def assigned_checkpoint():
    """What was loaded has become the model, so it is needed."""
    file = io.BytesIO()
    torch.save(mlp(4096, 8).state_dict(), file)
    file.seek(0)
    with torch.device("meta"):
        model = nn.Sequential(*(nn.Linear(4096, 4096) for _ in range(8)))
    model.load_state_dict(torch.load(file), assign=True)
    list(train(model, 3))


def evaluation(keep):
    model = mlp()
    list(train(model, 20))
    for _ in range(400):
        keep(model(torch.ones(2048, 1024, device="cuda")))  # @evaluated


def predictions():
    results = {"logits": []}
    evaluation(lambda output: results["logits"].append(output.detach().cpu() if CURE else output.detach()))


def summed_loss():
    total = [0]
    evaluation(lambda output: total.append(total.pop() + (output.mean().item() if CURE else output.mean())))


def joined():
    seen = [torch.empty(0, 1024, device="cuda")]
    evaluation(lambda output: seen.append(torch.cat([seen.pop(), output.detach()[: 1 if CURE else None]])))  # @joined


def layer_by_layer():
    """Activations of many calls, which the backward pass needs."""
    x = torch.ones(16384, 1024, device="cuda")
    for layer in mlp(depth=40):
        x = layer(x)


def many_layers():
    layers = nn.ModuleList()
    for _ in range(100):
        layers.append(nn.Linear(4096, 4096, device="cuda"))  # @layer


def many_experts():
    """The list that holds them goes with the exception, before any walk."""

    class Expert(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.randn(4096, 4096, device="cuda") * 0.02)  # @expert

    return nn.ModuleList([Expert() for _ in range(100)])


def loose_parameters():
    parameters = nn.ParameterList()
    for _ in range(100):
        parameters.append(nn.Parameter(torch.randn(2048, 4096, device="cuda") * 0.02))


def layer_for_each_request():
    """Each parameter has a path of its own."""
    layers, x = nn.ModuleList(), torch.ones(1, 4096, device="cuda")
    with torch.no_grad():
        for _ in range(100):
            layers.append(nn.Linear(x.shape[1], 4096).cuda())
            x = layers[-1](x)


def chained():
    cell, state = nn.Linear(1024, 1024).cuda(), torch.ones(8192, 1024, device="cuda")
    with torch.set_grad_enabled(CURE != "no-grad"):
        for time_step in range(100):
            if CURE != "checkpoint":
                state = cell(state).tanh()  # @link
            elif time_step % 50 == 0:
                state = recomputed(nn.Sequential(*[cell, nn.Tanh()] * 50), state, use_reentrant=False)
            if CURE == "detach" and time_step % 8 == 7:
                state = state.detach()


def outputs_with_graphs():
    model, corners = mlp(depth=8), []
    for _ in range(100):
        output = model(torch.ones(2048, 1024, device="cuda"))
        corners.append(output[:4, :4].clone())


def halved_batch():
    model = mlp(depth=12)

    def run(rows):
        model(torch.ones(rows, 1024, device="cuda")).sum().backward()  # @attempted

    failed = False
    try:
        run(1 << 16)
    except torch.OutOfMemoryError:
        failed = True
        if not CURE:
            run(1 << 14)
    if failed:
        run(1 << 14)


def evaluated_with_autograd():
    model = mlp(depth=24)
    list(train(model, 12))

    def evaluate():
        with torch.set_grad_enabled(not CURE):
            model.eval()(torch.ones(32768, 1024, device="cuda"))  # @unguarded

    evaluate()


def one_long_batch():
    model = mlp(depth=2)
    for step in range(30):
        model(torch.ones(300_000 if step == 20 else 64, 1024, device="cuda")).sum().backward()


def decoding():
    """The cache of one sequence. With `full` it is too long, and with `outputs` there is a leak beside it."""
    project, cache, outputs = nn.Linear(512, 512).cuda(), [None] * 4, []
    with torch.no_grad():
        for _ in range(5000 if CURE == "full" else 120):
            token = project(torch.ones(128, 1, 512, device="cuda"))  # @token
            for layer, past in enumerate(cache):
                cache[layer] = token if past is None else torch.cat([past, token], 1)  # @cache
            outputs += [token] * (CURE == "outputs")
            time.sleep(0.002)  # walks are paced by the clock


def sorted_by_length():
    model = nn.Sequential(nn.Linear(1024, 4096), nn.Linear(4096, 4096)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    for length in range(16, 160):
        batch = torch.ones(length * 16, 1024, device="cuda")
        logits = model(batch)  # @logits
        logits.sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def lengthened_in_forward():
    class Recorder(nn.Module):
        def forward(self, x):
            self.seen = torch.cat([self.seen, x.detach()]) if hasattr(self, "seen") else x.detach()  # @lengthened
            return x

    for _ in train(mlp(depth=1).append(Recorder()), 120):
        time.sleep(0.002)


def sessions():
    """All that happens just once in a step is in a constructor."""

    class Session:
        def __init__(self):
            self.state = block(1)

    kept = []
    for _ in range(50):
        kept.append(Session())
        (kept[-1].state * 2 + 1).sum()


def memoized():
    """A cache by its name, but of more and more tensors."""
    project, cache = nn.Linear(512, 512).cuda(), {}
    with torch.no_grad():
        for request in range(200):
            cache[request // 4] = project(torch.ones(512, 512, device="cuda"))  # @memoized
            time.sleep(0.002)


def reloaded():
    for _ in range(3):
        model = nn.Sequential(*(nn.Linear(4096, 4096, device="cuda") for _ in range(20)))  # @built
        with torch.no_grad():
            for _ in range(12):
                model(torch.ones(4, 4096, device="cuda"))
        if CURE:
            del model


def retrying(size, steps):
    """A caught exception refers to its frame, and the frame to it."""

    def attempt():
        batch = block(size)  # @attempt
        try:
            raise ValueError
        except ValueError as error:
            last_error = None if CURE == "break" else error  # noqa: F841
        if CURE == "drop":
            del batch

    for _ in train(mlp(64), steps):
        attempt()
        if CURE == "collect":
            gc.collect(1)


def garbage():
    gc.set_threshold(100_000)
    retrying(100, 60)


def never_collected():
    gc.set_threshold(100_000)
    retrying(4, 100)


def some_garbage():
    gc.set_threshold(200)
    retrying(8, 300)


def trials():
    """Each trial's model is in a cycle, and is collected at once."""
    for _ in range(5):
        model = mlp(2048)
        model.me = [model]
        list(train(model, 20))
        del model
        gc.collect()


def two_parts():
    """Neither the idle pool nor the pinned segment is enough."""
    total, graph = block(1)[:8], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work(700, total)
    block(600)
    return graph, block(12), block(1500)


def unknown_limit():
    torch.cuda.set_per_process_memory_fraction(0.5)
    block(600)
    kept = block(12)
    try:
        return kept, block(800)
    except torch.OutOfMemoryError:
        sys.exit(1)


def too_much():
    list(train(mlp(4096, 8), 3))


def dies_otherwise():
    try:
        block(4000)
    except torch.OutOfMemoryError:
        block(100)
    raise KeyError("label")


def streams():
    one = torch.cuda.Stream()
    for _ in train(mlp(64), 40):
        with torch.cuda.stream(one if CURE else torch.cuda.Stream()):
            block(40)  # @packed


def side_by_side():
    workers = [torch.cuda.Stream() for _ in range(12)]
    for _ in train(mlp(64), 40):
        for stream in workers:
            with torch.cuda.stream(stream):
                block(60)


def pinned():
    archive = []
    for _ in train(mlp(64), 60):
        batch = torch.zeros(MIB)
        staged = batch.pin_memory()  # @pinned
        staged.cuda(non_blocking=True)
        torch.cuda.synchronize()
        archive.append(batch if CURE else staged)


def join_group():
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.distributed.init_process_group("nccl")


def groups():
    join_group()
    for _ in train(mlp(64), 20):
        group = torch.distributed.new_group()
        torch.distributed.all_reduce(block(1), group=group)  # @communicator
        if CURE:
            torch.distributed.destroy_process_group(group)
    torch.distributed.destroy_process_group()


def early_context():
    if CURE:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    torch.cuda.synchronize()  # @early
    join_group()
    list(train(mlp(64), 20))
    torch.distributed.destroy_process_group()


def late_context():
    """A thread that never chose a device asks about one, once the work is over."""
    join_group()
    list(train(mlp(64), 20))
    reporter = threading.Thread(target=torch.cuda.synchronize)
    reporter.start()
    reporter.join()
    torch.distributed.destroy_process_group()


def both_devices():
    """Each rank works on both cards."""
    join_group()
    for step in train(mlp(64), 20):
        with torch.cuda.device(1 - torch.cuda.current_device()):
            sum(torch.ones(8, device="cuda") * step for _ in range(10))
    torch.distributed.destroy_process_group()


result = globals()[sys.argv[1]]()
