"""Programs that waste memory beside their tensors. The first argument names one, and the second its cure."""

import ctypes
import os
import sys
import threading

import torch
from small_card import CURE, MIB, block, mlp, train


def work(mebibytes, total):
    total.add_(block(mebibytes).fill_(1)[:8])  # @scratch


def configure(setting):
    torch.cuda.memory._set_allocator_settings(setting)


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


def last_mebibytes():
    nearly_all = block(torch.cuda.mem_get_info()[0] // MIB - 12)
    return nearly_all, block(2)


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
