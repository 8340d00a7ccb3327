"""Healthy programs that only a real GPU can run, each with and without the shim. scripts/gpu-check runs them."""

import importlib.util
import subprocess

import pytest
from cases import EXPANDABLE, PASS
from harness import DEVICE, TIMEOUT, python, record

STREAM_ORDERED = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
# Each program, and the package that it needs beside PyTorch.
KERNELS = {
    "products": "torch",
    "narrow_products": "torch",
    "convolutions": "torchvision",
    "depthwise_convolutions": "torchvision",
    "recurrent": "torch",
    "flash_attention": "torch",
    "cudnn_attention": "torch",
    "efficient_attention": "torch",
    "flex_attention": "triton",
    "sampling": "torch",
    "transforms": "torch",
    "solvers": "torch",
}
LIBRARIES = {
    "static_generation": "transformers",
    "beam_search": "transformers",
    "reduce_overhead": "triton",
    "lora_trainer": "peft",
    "lightning_vision": "lightning",
    "graphed_vision_transformer": "timm",
    "graph_network": "torch_geometric",
    "gaussian_process": "botorch",
    "flax_training": "flax",
    "cupy_solver": "cupy",
    "numba_kernel": "numba",
}


def result_in(output):
    return float(output.rsplit("result=", 1)[1])


def assert_unharmed_and_healthy(workload, program, package, traces):
    if not importlib.util.find_spec(package):
        pytest.skip(f"this machine has no {package}")
    command = python(workload, program)
    bare = subprocess.run([*DEVICE, *command], capture_output=True, text=True, timeout=TIMEOUT)
    assert bare.returncode == 0, f"it fails without the shim: {bare.stderr[-2000:]}"
    job = record(traces, command, fresh=True)
    # Some kernels add up in no fixed order.
    assert result_in(job.stdout) == pytest.approx(result_in(bare.stdout), rel=0.05)
    result = job.check("--allow-no-graphs")
    assert (result.status, result.alarms) == (PASS, []), result.text


@pytest.mark.parametrize("program", KERNELS)
def test_kernels(program, tmp_path):
    assert_unharmed_and_healthy("real_kernels.py", program, KERNELS[program], tmp_path)


@pytest.mark.parametrize("allocator", [EXPANDABLE, STREAM_ORDERED], ids=["expandable", "stream-ordered"])
def test_other_allocators(allocator, tmp_path, monkeypatch):
    for name, value in allocator.items():
        monkeypatch.setenv(name, value)
    assert_unharmed_and_healthy("real_kernels.py", "flash_attention", "torch", tmp_path)


@pytest.mark.parametrize("program", LIBRARIES)
def test_libraries(program, tmp_path):
    assert_unharmed_and_healthy("real_libraries.py", program, LIBRARIES[program], tmp_path)
