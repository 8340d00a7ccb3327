"""The stand-in device: that it agrees with real hardware, and that PyTorch runs on it."""

import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

import pytest

pytestmark = pytest.mark.standin

ROOT = Path(__file__).resolve().parents[2]
DEVICE = ROOT / "tests/device"
BUILT = ROOT / "build/device"

POOL_COUNTER = "the real pool still counts a block as used after cuMemFree, even once it reserves nothing"
KNOWN_DIFFERENCES = {"memory.pool.kept": POOL_COUNTER, "memory.pool.trimmed": POOL_COUNTER}


def simulate(*command: str | Path, **settings: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("SIM_")} | settings
    return subprocess.run(
        [ROOT / "scripts/simulate", *command], env=environment, cwd="/", capture_output=True, text=True, timeout=600
    )


def output_of(*command: str | Path, **settings: str) -> str:
    result = simulate(*command, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout


def with_ctypes(code: str) -> tuple[str, str, str]:
    return "python", "-c", f"from ctypes import *; cuda = CDLL('libcuda.so.1'); {code}"


def observations(text: str) -> dict[str, str]:
    return dict(line.split(": ", 1) for line in text.splitlines() if not line.startswith("#"))


@pytest.fixture(scope="module")
def conformance() -> Path:
    BUILT.mkdir(parents=True, exist_ok=True)
    subprocess.run(["flock", BUILT / "lock", "make", "-s", "-C", DEVICE, "conformance"], check=True)
    return BUILT / "conformance"


@pytest.fixture(scope="module")
def captured() -> Any:
    return json.loads(output_of("python", DEVICE / "programs/arguments.py"))


@pytest.mark.parametrize("seed", ["0", "1", "2"])
def test_driver_agrees_with_hardware(conformance: Path, seed: str) -> None:
    real = observations((DEVICE / "conformance/h200.txt").read_text())
    ours = observations(output_of(conformance, SIM_LAG=seed))
    assert ours.keys() == real.keys()
    differences = {name: (real[name], ours[name]) for name in real if real[name] != ours[name]}
    assert differences.keys() == KNOWN_DIFFERENCES.keys(), differences


def test_without_lag_work_is_never_pending(conformance: Path) -> None:
    prompt, lagging = observations(output_of(conformance)), observations(output_of(conformance, SIM_LAG="1"))
    assert prompt == {name: "ok" if result == "NOT_READY" else result for name, result in lagging.items()}
    assert prompt != lagging


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"SIM_LAG": "7", "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
        {"SIM_LAG": "8", "PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"},
    ],
    ids=["plain", "expandable-with-lag", "stream-ordered-with-lag"],
)
@pytest.mark.slow
def test_healthy_programs_run(settings: dict[str, str]) -> None:
    assert output_of("python", DEVICE / "programs/healthy.py", **settings).split()[-1] == "second_device"


@pytest.mark.slow
def test_aten_kernels_have_their_real_parameters(captured: Any) -> None:
    assert "vectorized_elementwise_kernel" in captured["add"]["name"]
    assert captured["add"]["sizes"] == [4, 4, 24]
    assert max(captured["foreach"]["sizes"]) > 2048


@pytest.mark.slow
def test_cublas_chooses_kernels_by_shape_and_passes_one_struct(captured: Any) -> None:
    small, large = captured["small_product"], captured["large_product"]
    assert small["name"] != large["name"]
    assert small["sizes"] == large["sizes"] == [360]


@pytest.mark.slow
def test_replay_faults_on_freed_operands_but_not_on_rubbish(captured: Any) -> None:
    assert captured["rubbish"] == "ok"
    assert "an illegal memory access was encountered" in captured["operand"]


@pytest.mark.slow
def test_nccl_passes_less_than_its_kernel_declares() -> None:
    launcher = ["torchrun", "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    program = DEVICE / "programs/distributed.py"
    (kernel,) = json.loads(output_of(*launcher, "--local-addr=127.0.0.1", program, SIM_LAG="3"))
    assert "ncclDevKernel_AllReduce" in kernel["name"]
    assert kernel["sizes"] == [4096]
    assert 0 < kernel["passed_in_extra"] < 4096


def test_settings_reach_the_libraries() -> None:
    code = """
count, version, size = c_int(), c_int(), c_size_t()
cuda.cuInit(0), cuda.cuDeviceGetCount(byref(count)), cuda.cuDeviceTotalMem_v2(byref(size), 0)
CDLL('libnccl.so.2').ncclGetVersion(byref(version))
print(count.value, size.value >> 20, version.value)"""
    settings = {"SIM_DEVICES": "3", "SIM_MEMORY_MIB": "512", "SIM_NCCL_VERSION": "22703"}
    assert output_of(*with_ctypes(code), **settings).split() == list(settings.values())


def test_nvml_agrees_with_the_driver() -> None:
    code = """
nvml, count, card, memory = CDLL('libnvidia-ml.so.1'), c_uint(), c_void_p(), (c_ulonglong * 3)()
text, uuid = create_string_buffer(96), create_string_buffer(16)
nvml.nvmlInit(), nvml.nvmlDeviceGetCount_v2(byref(count)), nvml.nvmlDeviceGetHandleByIndex_v2(2, byref(card))
nvml.nvmlDeviceGetMemoryInfo(card, memory), nvml.nvmlDeviceGetUUID(card, text, 96)
cuda.cuInit(0), cuda.cuDeviceGetUuid_v2(uuid, 2)
print(count.value, *(size >> 20 for size in memory), text.value[4:].replace(b'-', b'').decode() == uuid.raw.hex())"""
    settings = {"SIM_DEVICES": "3", "SIM_MEMORY_MIB": "512", "SIM_OTHER_MIB": "12"}
    assert output_of(*with_ctypes(code), **settings).split() == ["3", "512", "500", "12", "True"]


@pytest.mark.parametrize(("linked", "results"), [("1", "0 704 0 705"), ("0", "217 217 705 705")])
def test_peer_access_is_switched_on_and_off_once(linked: str, results: str) -> None:
    code = """
runtime = CDLL('libcudart.so.13')
on, off = runtime.cudaDeviceEnablePeerAccess, runtime.cudaDeviceDisablePeerAccess
print(on(1, 0), on(1, 0), off(1), off(1))"""
    assert output_of(*with_ctypes(code), SIM_PEER_ACCESS=linked).strip() == results


def test_a_user_object_lives_as_long_as_its_graph() -> None:
    code = """
runtime, graph, owned = CDLL('libcudart.so.13'), c_void_p(), c_void_p()
destroy = CFUNCTYPE(None, c_void_p)(lambda pointer: print('destroyed'))
runtime.cudaGraphCreate(byref(graph), 0), runtime.cudaUserObjectCreate(byref(owned), None, destroy, 1, 1)
runtime.cudaGraphRetainUserObject(graph, owned, 1, 0), runtime.cudaUserObjectRelease(owned, 1)
print('released'), runtime.cudaGraphDestroy(graph)"""
    assert output_of(*with_ctypes(code)).split() == ["released", "destroyed"]


def test_a_context_needs_room_beside_other_processes() -> None:
    code = "cuda.cuInit(0); print(cuda.cuDevicePrimaryCtxRetain(byref(c_void_p()), 0))"
    results = [output_of(*with_ctypes(code), SIM_MEMORY_MIB="1000", SIM_OTHER_MIB=held) for held in ("700", "701")]
    assert results == ["0\n", "2\n"]


def test_a_bad_setting_is_refused() -> None:
    result = simulate(*with_ctypes("cuda.cuInit(0)"), SIM_LAG="yes")
    assert result.returncode == -signal.SIGABRT
    assert "SIM_LAG must be a whole number" in result.stderr


@pytest.mark.parametrize(
    ("library", "function"),
    [
        ("libcuda.so.1", "cuArrayCreate_v2"),
        ("libcudart.so.13", "cudaMallocArray"),
        ("libcublas.so.13", "cublasZgemm_v2"),
        ("libcudnn.so.9", "cudnnRNNForward"),
        ("libnccl.so.2", "ncclDevCommCreate"),
    ],
)
def test_unmodelled_function_aborts_with_its_name(library: str, function: str) -> None:
    result = simulate(*with_ctypes(f"CDLL('{library}').{function}()"))
    assert result.returncode == -signal.SIGABRT
    assert f"{function} is not modelled" in result.stderr


def test_driver_is_loaded_locally_and_imported_by_no_library() -> None:
    code = "import ctypes; own = ctypes.CDLL(None); print(own.cudaFree(None), hasattr(own, 'cuInit'))"
    assert output_of("python", "-c", code).split() == ["0", "False"]


def test_nccl_alone_calls_itself_through_interposable_symbols() -> None:
    assert " ncclBroadcast" in output_of("readelf", "--relocs", "--wide", BUILT / "libnccl.so.2")
    assert " cu" not in output_of("readelf", "--relocs", "--wide", BUILT / "libcuda.so.1")


def test_simulate_keeps_the_callers_preload_in_front_and_the_exit_status() -> None:
    result = simulate("sh", "-c", 'echo "$LD_PRELOAD"; exit 7', LD_PRELOAD="libm.so.6")
    assert result.returncode == 7
    assert result.stdout.startswith(f"libm.so.6:{BUILT}/")
