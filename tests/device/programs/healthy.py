"""Ordinary PyTorch programs that must run on the stand-in device. Prints the name of each one that finishes."""

import torch
from torch import nn
from torch.amp.grad_scaler import GradScaler
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader, TensorDataset


def language_model_with_loss_scaling() -> None:
    layer = nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    model = nn.Sequential(nn.Embedding(100, 64), nn.TransformerEncoder(layer, 2), nn.Linear(64, 100)).cuda()
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    scaler = GradScaler()
    for length in (16, 1024):  # Embedding's backward pass sorts its indices only when there are many.
        tokens = torch.randint(100, (4, length)).cuda()
        with torch.autocast("cuda"):
            loss = functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
        torch.autograd.backward(scaler.scale(loss))
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
    with torch.inference_mode():
        model.eval()(tokens).argmax(-1).eq(tokens).float().mean().item()


def attention() -> None:
    for dtype in (torch.float32, torch.bfloat16):
        x = torch.randn(2, 4, 128, 64, device="cuda", dtype=dtype, requires_grad=True)
        torch.autograd.backward(functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum())
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
        torch.autograd.backward(functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum())


def convolution() -> None:
    model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3), nn.MaxPool2d(2)).cuda()
    images = torch.ones(2, 3, 16, 16, device="cuda")
    for enabled, benchmark in ((False, False), (True, True), (True, False)):
        with torch.backends.cudnn.flags(enabled=enabled, benchmark=benchmark):
            model.train()(images).sum().backward()
            model.eval()(images)


def printing() -> None:
    for dtype in (torch.float32, torch.bfloat16, torch.int64, torch.bool):
        # Kernels count nothing, so what a block held before is taken for the count.
        torch.full((1 << 16,), 1 << 30, dtype=torch.int32).cuda()
        assert "cuda:0" in str(torch.ones(50, 50, device="cuda", dtype=dtype))


def forked_loader_with_pinning() -> None:
    data = torch.arange(64.0)
    loader = DataLoader(TensorDataset(data), 8, num_workers=2, pin_memory=True, multiprocessing_context="fork")
    batches = [batch.cuda(non_blocking=True).cpu() for (batch,) in loader]
    assert torch.equal(torch.cat(batches), data)


def graphed_callables() -> None:
    x = torch.ones(8, 32, device="cuda", requires_grad=True)
    model = torch.cuda.make_graphed_callables(nn.Sequential(nn.Linear(32, 32), nn.ReLU()).cuda(), (x,))
    assert isinstance(model, nn.Module)
    for _ in range(3):
        model(x).sum().backward()


def private_pool() -> None:
    if torch.cuda.get_allocator_backend() == "native":
        pool = torch.cuda.MemPool()
        with torch.cuda.use_mem_pool(pool):
            torch.empty(1024, device="cuda")
        assert len(pool.snapshot()) == 1  # type: ignore[no-untyped-call]


def second_device() -> None:
    before = [torch.cuda.mem_get_info(device)[0] for device in (0, 1)]
    ballast = torch.empty(1 << 30, dtype=torch.uint8, device="cuda:1")
    assert torch.cuda.mem_get_info(0)[0] == before[0]
    assert torch.cuda.mem_get_info(1)[0] <= before[1] - ballast.nbytes
    assert torch.cuda.can_device_access_peer(0, 1)
    assert torch.arange(4).cuda(0).cuda(1).tolist() == [0, 1, 2, 3]


for program in (
    language_model_with_loss_scaling,
    attention,
    convolution,
    printing,
    forked_loader_with_pinning,
    graphed_callables,
    private_pool,
    second_device,
):
    program()
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    print(program.__name__)
