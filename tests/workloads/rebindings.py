"""Names that go to other tensors while a graph holds the old ones, and programs that only look like that.

The first argument names one, and the second its cure.
"""

import copy
import sys
import types

import torch
from torch import nn

CURE = sys.argv[2] if len(sys.argv) > 2 else None
STEPS = 60


def batch():
    return torch.ones(64, 256, device="cuda")  # @batch


def mlp():
    return nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 16)).cuda()


def capture(work):
    work()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # @captured
        result = work()
    return graph, result


def saved_input():
    model, runner = mlp(), types.SimpleNamespace(tokens=batch())
    graph, output = capture(lambda: model(runner.tokens))
    for _ in range(STEPS):
        if CURE:
            runner.tokens.copy_(batch())
        else:
            runner.tokens = batch()
        graph.replay()  # @replayed
        output.sum().item()


def second_of_two_graphs():
    model, first, second = mlp(), batch(), batch()
    graphs = [capture(lambda: model(first))]
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        graphs.append((graph, model(second)))
    for _ in range(STEPS):
        first = batch()
        second.copy_(batch())
        for graph, _ in graphs:
            graph.replay()


@torch.no_grad()
def assigned_weights():
    model, tokens = mlp(), batch()
    optimizer = torch.optim.SGD(model.parameters())
    graph, _ = capture(lambda: model(tokens))
    for step in range(STEPS):
        if step == 10:
            model.load_state_dict(mlp().state_dict(), assign=not CURE)
        graph.replay()
    return optimizer


@torch.no_grad()
def adapters():
    model, tokens = mlp(), batch()
    table = [model[0].weight, *(nn.Parameter(torch.ones_like(model[0].weight)) for _ in range(4))]
    graph, _ = capture(lambda: model(tokens))
    for step in range(STEPS):
        if CURE:
            model[0].weight.copy_(table[1 + step % 4])
        else:
            model[0].weight = table[step % 5]
        graph.replay()


def example_under_two_names():
    model, tokens = mlp(), batch()
    buffers = {"tokens": tokens}
    graph, output = capture(lambda: model(tokens))
    for _ in range(STEPS):
        tokens = batch()
        buffers["tokens"].copy_(tokens)
        graph.replay()
    return output


def filled_by_its_method():
    model, tokens = mlp(), batch()
    graph, output = capture(lambda: model(tokens))
    fill = tokens.copy_
    for _ in range(STEPS):
        tokens = batch()
        fill(tokens)
        graph.replay()
    return output


def graphed_callable():
    tokens = batch()
    model = torch.cuda.make_graphed_callables(mlp(), (tokens,))
    for _ in range(STEPS):
        tokens = batch()
        loss = model(tokens).sum()
        loss.backward()


def benchmarks():
    """Each has an input that never changes."""
    model, kept = mlp(), []
    for _ in range(4):
        tokens = batch()
        for graph, _ in kept * 10:
            graph.replay()
        kept.append(capture(lambda: model(tokens)))  # noqa: B023


@torch.no_grad()
def averaged_for_evaluation():
    model, tokens = mlp(), batch()
    graph, _ = capture(lambda: model(tokens))
    averaged = dict(copy.deepcopy(model).named_parameters())
    for _ in range(STEPS):
        graph.replay()
        trained, model[0].weight = model[0].weight, averaged["0.weight"]
        torch.cuda.synchronize()
        for _ in range(20):
            torch.func.functional_call(model, averaged, tokens)
        model[0].weight = trained


@torch.no_grad()
def graph_for_each_adapter():
    model, tokens, graphs = mlp(), batch(), []
    for _ in range(3):
        model[0].weight = nn.Parameter(torch.ones_like(model[0].weight))
        graphs.append((model[0].weight, *capture(lambda: model(tokens))))
    for step in range(STEPS):
        graphs[step % 3][1].replay()


@torch.no_grad()
def adapter_captured_then_taken_off():
    model, tokens = mlp(), batch()
    base, adapter = model[0].weight, nn.Parameter(torch.ones_like(model[0].weight))
    model[0].weight = adapter
    graph, _ = capture(lambda: model(tokens))
    model[0].weight = base
    for _ in range(STEPS):
        graph.replay()


result = globals()[sys.argv[1]]()
