"""usage: real_kernels.py PROGRAM. Healthy programs whose graphs hold the kernels that the stand-in lacks.

Each prints a figure that depends on all its work. Memory is churned around a capture, so that whatever rubbish a
kernel's parameters hold has been an address of something that is gone.
"""

import sys

import torch
from torch import nn
from torch.nn import functional

REPLAYS = 60


def random(*shape, dtype=torch.bfloat16):
    return torch.randn(*shape, device="cuda").to(dtype)


def churn():
    scratch = [torch.ones(size << 12, device="cuda") for size in range(1, 200, 7)]
    torch.stack([tensor.sum() for tensor in scratch]).sum()
    del scratch
    torch.cuda.empty_cache()


def replayed(step, *inputs):
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step(*[tensor.clone() for tensor in inputs])
    torch.cuda.current_stream().wait_stream(side)
    churn()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step(*inputs)
    for replay in range(REPLAYS):
        inputs[0].copy_(inputs[0].flip(0))
        graph.replay()
        if replay % 20 == 0:
            churn()
    return result.float().abs().mean().item()


def trained(model, batch, precision=torch.bfloat16, **settings):
    optimizer = torch.optim.AdamW(model.cuda().parameters(), lr=1e-4, capturable=True, **settings)

    def step(batch):
        optimizer.zero_grad()
        with torch.autocast("cuda", precision, cache_enabled=False):
            output = model(batch)
            loss = (output[0] if isinstance(output, tuple) else output).float().square().mean()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        return loss.detach()

    return replayed(step, batch)


def convolutions():
    from torchvision.models import resnet18

    images = random(16, 3, 96, 96, dtype=torch.float32).to(memory_format=torch.channels_last)
    return trained(resnet18().to(memory_format=torch.channels_last), images, fused=True)


def depthwise_convolutions():
    from torchvision.models import efficientnet_b0

    torch.backends.cudnn.benchmark = True
    return trained(efficientnet_b0(), random(8, 3, 64, 64, dtype=torch.float32), torch.float16)


def recurrent():
    return trained(nn.LSTM(128, 256, 2, batch_first=True), random(16, 32, 128, dtype=torch.float32), torch.float16)


def attention(backend):
    layers = nn.Sequential(*(nn.TransformerEncoderLayer(256, 4, 512, batch_first=True) for _ in range(2)))
    with nn.attention.sdpa_kernel(backend):
        return trained(nn.Sequential(nn.Embedding(1000, 256), layers), torch.randint(1000, (8, 256), device="cuda"))


def flash_attention():
    return attention(nn.attention.SDPBackend.FLASH_ATTENTION)


def cudnn_attention():
    return attention(nn.attention.SDPBackend.CUDNN_ATTENTION)


def efficient_attention():
    return attention(nn.attention.SDPBackend.EFFICIENT_ATTENTION)


def products():
    kinds = (torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.complex64)
    weights = [random(4096, columns, dtype=kind) for kind in kinds for columns in (1, 24, 1024)]

    def step(rows):
        return sum((rows[:count].to(weight.dtype) @ weight).abs().mean() for weight in weights for count in (1, 7, 512))

    return replayed(step, random(512, 4096))


def narrow_products():
    eight_bits, whole_numbers = random(512, 512, dtype=torch.float8_e4m3fn), random(512, 512, dtype=torch.int8)
    one, scales, experts = torch.ones((), device="cuda"), torch.ones(512, 1, device="cuda"), random(4, 512, 512)
    ends = torch.tensor([128, 256, 384, 512], device="cuda", dtype=torch.int32)

    def step(rows):
        narrow = rows.to(torch.float8_e4m3fn)
        return (
            torch._scaled_mm(narrow, eight_bits.t(), one, one, out_dtype=torch.bfloat16)
            + torch._scaled_mm(narrow, eight_bits.t(), scales, scales.t(), out_dtype=torch.bfloat16)
            + torch._int_mm(rows.to(torch.int8), whole_numbers.t())
            + torch._grouped_mm(rows, experts.transpose(1, 2), offs=ends)
        )

    return replayed(step, random(512, 512))


def sampling():
    def step(logits):
        ordered, order = logits.softmax(-1).sort(descending=True)
        kept = ordered.masked_fill(ordered.cumsum(-1) > 0.9, 1e-9)
        chosen = order.gather(1, (kept / torch.empty_like(kept).exponential_()).argmax(-1, keepdim=True))
        counts = torch.zeros(32000, device="cuda").index_put_((chosen[:, 0],), logits.topk(50).values[:, 0], True)
        return counts + torch.searchsorted(counts.cumsum(0), counts) + logits[chosen[:, 0] % 8].flatten().cumsum(0)[-1]

    return replayed(step, random(8, 32000, dtype=torch.float32))


def transforms():
    def step(field):
        smooth = torch.fft.irfft2(torch.fft.rfft2(field) * 0.5)
        return functional.interpolate(smooth, scale_factor=2, mode="bilinear")

    return replayed(step, random(4, 3, 120, 128, dtype=torch.float32))


def solvers():
    sparse = torch.eye(128, device="cuda").to_sparse_csr()

    def step(matrix):
        factor, _ = torch.linalg.cholesky_ex(matrix @ matrix.t() + torch.eye(128, device="cuda"))
        return sparse @ torch.linalg.solve_triangular(factor, matrix, upper=False)

    return replayed(step, random(128, 128, dtype=torch.float32))


def flex_attention():
    from torch.nn.attention import flex_attention as flex

    mask = flex.create_block_mask(lambda batch, head, query, key: query >= key, None, None, 256, 256)
    attend = torch.compile(flex.flex_attention)
    return replayed(lambda heads: attend(heads, heads, heads, block_mask=mask), random(2, 4, 256, 64))


torch.manual_seed(0)
print(f"result={globals()[sys.argv[1]]():.3g}")
