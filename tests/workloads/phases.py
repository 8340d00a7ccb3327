"""Jobs of several phases. The first argument names one; `--fixed` takes its fault away."""

import sys

import pytest
import torch

fixed, kept = "--fixed" in sys.argv, []


def graph_of(work):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # @capture
        work()
    return graph


def validate(model):
    with torch.no_grad():
        for _ in range(400):
            model(torch.ones(64, 256, device="cuda"))


def training_then_evaluation():
    model = torch.nn.Linear(256, 256).cuda()
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(200):
        output = model(torch.ones(1024, 256, device="cuda"))  # @output
        output.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        if step >= 150 and not fixed:
            kept.append(output.detach())
    validate(model)


def sweep():
    for _ in range(15):
        model = torch.nn.Linear(64, 64).cuda()
        optimizer, batch = torch.optim.SGD(model.parameters()), torch.ones(8, 64, device="cuda")

        def step(model=model, optimizer=optimizer, batch=batch):
            optimizer.zero_grad()
            model(batch).sum().backward()
            optimizer.step()

        with torch.cuda.stream(torch.cuda.Stream() if not kept else kept[0]):
            kept.append(torch.cuda.current_stream())
            step()
        graph = graph_of(step)
        for _ in range(20):
            graph.replay()


def benchmark_capturing():
    x = torch.ones(64, device="cuda")
    for _ in range(40):
        graph_of(x.sin_).replay()


def pool_keeper():
    x, keeper = torch.ones(64, device="cuda"), graph_of(lambda: None)
    graph = graph_of(x.sin_)
    for _ in range(20):
        (graph if fixed else keeper).replay()


@pytest.mark.parametrize("length", [1, 30], ids=["short", "long"])
def test_generation(length):
    x, graph = torch.ones(64, device="cuda"), None
    for _ in range(length):
        graph = graph if fixed and graph else graph_of(x.cos_)
        graph.replay()


@pytest.mark.parametrize("repeat", range(25))
def test_one_replay(repeat):
    x = torch.ones(64, device="cuda")
    graph_of(x.sin_).replay()


def suite():
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "-c", "/dev/null", "--noconftest", __file__]))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
