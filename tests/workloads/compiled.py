"""Programs under mode="reduce-overhead" with no FSDP2. The first argument names one."""

import random
import sys

import torch
from torch import nn

FIXED = "--fixed" in sys.argv


def compiled(model, **options):
    return torch.compile(model, mode="reduce-overhead", **options)


def ones(rows):
    return torch.ones(rows, 96, device="cuda")


def layers(count):
    return [compiled(nn.Sequential(nn.Linear(96, 96), nn.ReLU()).cuda(), dynamic=True) for _ in range(count)]


def run_layers(stack, x):
    torch.compiler.cudagraph_mark_step_begin()
    for layer in stack:
        x = layer(x)  # @layer
    return x


@torch.no_grad()
def growing_context():
    """Every length comes twice, so each is recorded, in each of three layers. Fixed: two lengths."""
    stack = layers(3)
    for step in range(120):
        run_layers(stack, ones((32, 64)[step // 60] if FIXED else 4 + step // 2))


@torch.no_grad()
def late_buckets():
    """Healthy: rare buckets are first seen late, and stay in use."""
    (layer,) = layers(1)
    for step in range(500):
        layer(ones(8 * random.randint(1, 2 + step // 70)))


@torch.no_grad()
def warmed_up():
    """Healthy: forty sizes are warmed up, and then two are served."""
    (layer,) = layers(1)
    for size in range(2, 42):
        for _ in range(3):
            layer(ones(size))
    for request in range(100):
        layer(ones(8 << request % 2))


@torch.no_grad()
def many_layers():
    """Healthy: one compiled block is recorded once for each of forty layers, with only addresses differing."""
    stack = layers(40)
    for _ in range(12):
        run_layers(stack, ones(8))


@torch.no_grad()
def shuffled_calls():
    """Cudagraph trees record every new path through two functions, though nothing in the graphs differs."""
    functions = [compiled(lambda x: x.sin() + 1), compiled(lambda x: x.cos() * 2)]
    for _ in range(80):
        torch.compiler.cudagraph_mark_step_begin()
        x = ones(8)
        for _ in range(12):
            x = random.choice(functions)(x) if not FIXED else functions[0](x)  # @shuffled


@torch.no_grad()
def given_up():
    """A weight is replaced until PyTorch reaches its limit, and runs the layer without graphs."""
    torch._dynamo.config.inline_inbuilt_nn_modules = False  # which would lift the limit
    layer, kept = nn.Linear(96, 96).cuda(), []
    function = compiled(layer)
    for _ in range(400):
        kept.append(ones(96))  # @table
        layer.weight.data = kept[-1]
        function(ones(8))


def mostly_eager():
    """Only the first layer is compiled. Fixed: the rest is too."""
    head = nn.Linear(96, 96).cuda()

    def tail(x):
        for _ in range(12):
            x = head(x).sin()  # @eager
        return x

    first, rest = compiled(head), compiled(tail) if FIXED else tail
    with torch.no_grad():
        for _ in range(60):
            torch.compiler.cudagraph_mark_step_begin()
            rest(first(ones(8)))


def train(evaluate):
    model = nn.Sequential(nn.Linear(96, 96), nn.ReLU(), nn.Linear(96, 96)).cuda()
    fast, optimizer = compiled(model, dynamic=True), torch.optim.AdamW(model.parameters())
    for _ in range(30):
        fast(ones(16)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
    with torch.no_grad():
        evaluate(fast)


def short_evaluation():
    """Healthy: the last thing that the job does is to record a graph for evaluation."""
    train(lambda model: [model(ones(24)).sum().item() for _ in range(3)])


def ragged_evaluation():
    """Training settles, and then evaluation batches each come in a size of their own."""
    train(lambda model: [model(ones(2 + batch // 2)).sum().item() for batch in range(100)])  # @ragged


def plain_sgd():
    """Healthy: this optimizer neither allocates nor frees, and one line calls the model, the loss and backward."""
    model, criterion = nn.Linear(96, 96).cuda(), nn.MSELoss()
    fast, optimizer = compiled(model), torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(25):
        optimizer.zero_grad()
        criterion(fast(ones(16)) * 2, ones(16)).backward()
        optimizer.step()


def ragged_training():
    """Steps that only replay free no gradient, and this optimizer allocates nothing."""
    model = nn.Linear(96, 96).cuda()
    fast, optimizer = compiled(model, dynamic=True), torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for _ in range(200):
        fast(ones(random.randint(2, 200))).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def closure():
    """Healthy: the optimizer calls the model, as it does under Lightning, with three micro-batches a step."""
    model = nn.Sequential(nn.Linear(96, 96), nn.ReLU()).cuda()
    fast, optimizer = compiled(model), torch.optim.AdamW(model.parameters())
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter)

    def micro_batches():
        for _ in range(3):
            torch.compiler.cudagraph_mark_step_begin()
            fast(ones(16)).sum().backward()

    for _ in range(20):
        optimizer.step(micro_batches)
        optimizer.zero_grad(set_to_none=False)


def rubbish_in_struct():
    """The same foreach kernel is captured at every step. Its unused slots hold tensors that move."""
    scales, kept = [ones(1) for _ in range(2)], []
    for _ in range(40):
        kept.append([ones(1) for _ in range(20)])
        graph = torch.cuda.CUDAGraph()
        torch._foreach_mul_(kept[-1], 0.5)
        with torch.cuda.graph(graph):  # @foreach
            torch._foreach_mul_(scales, 0.5)
        graph.replay()


def sliding_window():
    """Each step captures a view further into one tensor. Fixed: the view is copied into a tensor that stays."""
    data = ones(400)  # @data
    batch, graph = ones(4), None
    for step in range(100):
        view = data[4 * step : 4 * step + 4]
        if FIXED:
            view = batch.copy_(view)
        if graph is None or not FIXED:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                view.sin()
        graph.replay()


def accumulated_tied_weights():
    """The gradient of a tied weight is a sum, for which PyTorch's message names a line. Evaluation comes first, so
    the training graphs are tuned late."""
    model = nn.Sequential(nn.Embedding(96, 96), nn.LayerNorm(96), nn.Linear(96, 96, bias=False)).cuda()
    model[0].weight = model[2].weight
    loss_of = torch.autocast("cuda")(compiled(lambda tokens: model(tokens).logsumexp(-1).mean()))
    tokens = torch.zeros(256, dtype=torch.long, device="cuda")
    with torch.no_grad():
        for _ in range(40):
            loss_of(tokens).item()
    for parameter in model.parameters():
        parameter.grad = torch.zeros_like(parameter) if FIXED else None
    for _ in range(4):
        loss_of(tokens).backward()


random.seed(2)
globals()[sys.argv[1]]()
