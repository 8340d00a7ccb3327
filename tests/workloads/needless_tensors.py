"""Programs that keep tensors which they could do without, and ones that only look so. The first argument names one."""

import gc
import io
import sys
import time

import torch
from small_card import CURE, block, mlp, train
from torch import nn
from torch.utils.checkpoint import checkpoint as recomputed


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


def one_long_sequence():
    """The call that fails has just got a block as large. The inputs before it grow slowly."""
    layer = nn.TransformerEncoderLayer(64, 4, 64, batch_first=True).cuda()
    for step in range(30):
        tokens = torch.ones(1, 8000 if step == 20 else 200 + step, 64, device="cuda")
        with nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH):
            layer(tokens).sum().backward()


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


def kept_trials():
    finished = []
    for _ in range(20):
        model = mlp(512)
        list(train(model, 5))
        finished.append(model)


def trials():
    """Each trial's model is in a cycle, and is collected at once."""
    for _ in range(5):
        model = mlp(2048)
        model.me = [model]
        list(train(model, 20))
        del model
        gc.collect()


def previous_output():
    model = nn.Linear(256, 50_000).cuda()
    for _ in range(20):
        with torch.no_grad():
            logits = model(torch.ones(5500, 256, device="cuda"))  # @scored
        logits.argmax(-1).cpu()
        if CURE:
            del logits


def previous_output_with_graph():
    model = mlp(depth=2)

    def score(batch):
        return {"scores": model(batch.sin()).sigmoid()[:, :8].sum(1)}

    for _ in range(20):
        with torch.set_grad_enabled(CURE != "no-grad"):
            output = score(
                torch.ones(70_000, 1024, device="cuda"),
            )
        output["scores"].cpu()
        if CURE == "delete":
            del output


def feeds_itself():
    """The old value is the statement's input."""
    state, ballast = block(600), []
    for _ in range(3):
        state = state + 1
        ballast = ballast or [block(600)]


def inside_with_block():
    def encode():
        hidden = block(1000)
        return hidden + 1

    with torch.no_grad():
        encode()


def summed_before_backward():
    model, total = mlp(), 0
    for _ in range(64):
        loss = model(torch.ones(4096, 1024, device="cuda")).mean()
        if CURE:
            loss.backward()
        else:
            total = total + loss


def progressive_resizing():
    model = mlp(256, 2)
    optimizer = torch.optim.SGD(model.parameters())
    for size in range(1, 9):
        for _ in range(20):
            output = model(torch.ones(1500 * size, 256, device="cuda"))
            output.mean().backward()
            optimizer.step()


def unfreezing():
    model = mlp(depth=12).requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters())
    for layer in reversed(model):
        layer.requires_grad_(True)
        for _ in range(15):
            model(torch.ones(64, 1024, device="cuda")).mean().backward()
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)


def optimizer_for_each_epoch():
    model, optimizers = mlp(), []
    for _ in range(12):
        optimizers.append(torch.optim.AdamW(model.parameters()))
        for _ in range(15):
            model(torch.ones(64, 1024, device="cuda")).mean().backward()
            optimizers[-1].step()


def features_on_host():
    model, features = mlp(depth=12), []
    for _ in range(100):
        hidden = model(torch.ones(1000, 1024, device="cuda"))
        features.append(hidden[0].detach().cpu() if CURE else hidden[0].cpu())
    return features


def index_on_host():
    model, index = mlp(depth=12), torch.empty(0, 1024)
    for _ in range(100):
        hidden = model(torch.ones(1000, 1024, device="cuda"))
        index = torch.cat([index, hidden[:1].detach().cpu() if CURE else hidden[:1].cpu()])


def kept_gradients():
    model, history = mlp(), []
    for _ in range(60):
        model(torch.ones(64, 1024, device="cuda")).mean().backward()
        history.append(model[0].weight.grad)
        model.zero_grad()


def cache_for_each_layer():
    caches = []
    for _ in range(32):
        keys = torch.zeros(8, 4096, 8, 128, dtype=torch.half, device="cuda")  # @keys
        caches.append((keys, torch.zeros_like(keys)))


def weights_in_a_dict():
    weights = {}
    for layer in range(64):
        weights[f"layer{layer}"] = torch.empty(4096, 4096, device="cuda")


def cache_for_each_request():
    caches, query = {}, torch.ones(8, 128, device="cuda")
    for request in range(100):
        caches[request] = torch.zeros(8, 4096, 256, device="cuda")
        (caches[request][:, 0, :128] * query).sum().item()


def corners():
    samples = []
    for _ in range(100):
        corner = (block(8) + 1)[:16]
        samples.append(corner.cpu() if CURE else corner)
    return samples


result = globals()[sys.argv[1]]()
