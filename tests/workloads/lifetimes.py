"""Programs that let go of what their graphs hold, or only seem to. The first argument names one."""

import sys

import torch
import torch.distributed as dist
from ranks import join_ranks

FIXED = "--fixed" in sys.argv


def capture(work, **options):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, **options):
        result = work()
    return graph, result


def replay(graph, times=20):
    for _ in range(times):
        graph.replay()  # @replay


def view_of_a_local():
    """The graph reads the middle of a tensor that dies with the function that made it."""

    def prepare():
        table = torch.ones(1000, 64, device="cuda")  # @table
        return *capture(lambda: table[500:].sin()), table if FIXED else None  # @sine

    graph, _, kept = prepare()
    replay(graph)
    return kept


def replaced_weights():
    """Loading new weights by assignment frees many blocks at one line."""
    weights = [torch.ones(256, device="cuda") for _ in range(12)]
    graph, _ = capture(lambda: [weight.sin() for weight in weights])
    replay(graph)
    loaded = [torch.zeros(256, device="cuda") for _ in weights]
    if FIXED:
        torch._foreach_copy_(weights, loaded)
    else:
        weights[:] = loaded  # @assign
    replay(graph)


def other_graphs_output():
    """A graph reads the output of another, whose pool goes back to the driver."""
    first, output = capture(lambda: torch.ones(8 << 20, device="cuda"))
    second, _ = capture(lambda output=output: output.sin())
    replay(second)
    if not FIXED:
        del first, output
    torch.cuda.empty_cache()  # @emptied
    replay(second, 1)
    torch.cuda.synchronize()


def same_block_again():
    """Healthy: the input is freed and gets its block back before every replay."""
    x = torch.ones(4096, device="cuda")
    graph, result = capture(x.sin)
    for _ in range(20):
        x.untyped_storage().resize_(0)
        x.untyped_storage().resize_(4 * 4096)
        graph.replay()
    return result


def made_anew_by_one_line():
    """Healthy, if lucky: the input is dropped and made again."""

    def batch():
        return torch.ones(4096, device="cuda")

    x = batch()
    graph, _ = capture(x.sin)
    del x
    for _ in range(20):
        x = batch()
        graph.replay()
        del x


def same_stranger_in_each_step():
    lengths = torch.ones(8, device="cuda")
    graph, _ = capture((kept := lengths.clone()).sin)  # @cloned
    kept = kept if FIXED else None
    for _ in range(20):
        tokens = torch.zeros(16, device="cuda")  # @tokens
        graph.replay()
        del tokens


def shared_pool():
    """Healthy: graphs of one pool use blocks that were freed and that the others took."""
    x, pool = torch.ones(4096, device="cuda"), torch.cuda.graph_pool_handle()
    graphs = [capture(lambda: x.copy_(x.sin().cos()), pool=pool)[0] for _ in range(3)]
    for _ in range(20):
        for graph in graphs:
            graph.replay()


def address_as_a_number():
    """Healthy: a scalar that happens to be the address of a tensor which is then freed."""
    gone, numbers = torch.ones(8 << 20, device="cuda"), torch.zeros(64, dtype=torch.int64, device="cuda")
    address = gone.data_ptr()
    graph, _ = capture(lambda: (numbers.fill_(address), numbers.add_(address), numbers.clamp_(max=address)))
    del gone
    torch.cuda.empty_cache()
    replay(graph)
    torch.cuda.synchronize()


def collective():
    """The buffer of a captured collective is rebound. NCCL's own side work in the capture is no finding."""
    join_ranks()
    gradient = torch.ones(4096, device="cuda")  # @gradient
    dist.all_reduce(gradient)
    graph, _ = capture(lambda gradient=gradient: dist.all_reduce(gradient), capture_error_mode="thread_local")
    if not FIXED:
        gradient = torch.ones(8192, device="cuda")
    replay(graph)
    del graph
    dist.destroy_process_group()


def empty_capture():
    x = torch.ones(64, device="cuda" if FIXED else "cpu")
    graph, _ = capture(x.sin)
    replay(graph)


kept = globals()[sys.argv[1]]()
