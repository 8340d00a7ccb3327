"""The same faults, and their fixed twins, in programs that do not use PyTorch."""

import os
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from cases import FAIL, INCONCLUSIVE, Case, verify
from harness import ON_GPU, WORKLOADS
from shim_harness import Trace, real_driver, run

LOOP = "unbounded-rerecord"
FAULTS = {
    "recapture": Case("", FAIL, LOOP, "identical", ["@capture"], steps=60),
    "moved_input": Case("", FAIL, LOOP, "moved-input", ["@data"], steps=60),
    "freed_input": Case(
        "", FAIL, "stale-address", "unmapped", ["@allocated", "@launch", "@freed", "@replay", "error 700"], job_status=1
    ),
    "leak": Case("", FAIL, "memory-growth", None, ["@kept", "free these buffers"], steps=60),
    "sync_in_capture": Case("", FAIL, "broken-capture", "synchronize", ["@capture", "@sync"], job_status=1),
}


@dataclass
class Client:
    source: Path
    program: list
    env: dict[str, str] = field(default_factory=dict)


@dataclass
class ClientCase(Case):
    client: Client | None = None

    @property
    def source(self):
        return self.client.source

    @property
    def command(self):
        return [*self.client.program, *self.run.split()]


def python_client(name, environment, **env):
    return Client(WORKLOADS / name, [environment / "bin/python", WORKLOADS / name], env)


def nvcc_client(components, folder, level, runtime):
    source, program, toolkit = (
        WORKLOADS / "runtime_graphs.cu",
        folder / "runtime_graphs",
        components / "nvcc/nvidia/cu13",
    )
    # The wheels have no libcudart.so for `-cudart shared` to find.
    linking = {"shared": ["-cudart=none", "-l:libcudart.so.13"], "static": []}[runtime]
    options = ["-g", level, "-arch=sm_80", f"-L{toolkit / 'lib'}", *linking]
    subprocess.run([toolkit / "bin/nvcc", *options, source, "-o", program], check=True)
    return Client(source, [program])


def installed_client(name, folder):
    """As a machine with a GPU has it, which for nvcc and newer CuPy means NVIDIA's runtime linked statically."""
    if name.startswith("nvcc"):
        source, program = WORKLOADS / "runtime_graphs.cu", folder / "runtime_graphs"
        subprocess.run(["nvcc", "-g", name.removeprefix("nvcc"), "-arch=native", source, "-o", program], check=True)
        return Client(source, [program])
    source = WORKLOADS / {"cupy": "cupy_graphs.py", "cuda-bindings": "bindings_graphs.py"}[name]
    return Client(source, [sys.executable, source])


@pytest.fixture(scope="module", params=["cupy", "cuda-bindings", "nvcc-O0", "nvcc-O2"])
def client(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if ON_GPU:
        return installed_client(request.param, folder)
    components = request.getfixturevalue("components")
    if request.param == "cuda-bindings":
        return python_client("bindings_graphs.py", components / "cuda-bindings")
    if request.param.startswith("nvcc"):
        return nvcc_client(components, folder, request.param.removeprefix("nvcc"), "shared")
    environment = components / "torch-2.8"
    libraries = os.pathsep.join(map(str, environment.glob("lib/python3*/site-packages/nvidia/*/lib")))
    settings = {"SIM_ENVIRONMENT": str(environment), "LD_LIBRARY_PATH": libraries, "CUPY_CACHE_DIR": str(folder)}
    return python_client("cupy_graphs.py", environment, **settings)


def verify_on(client, case, traces):
    return verify(ClientCase(**vars(case), client=client), traces, client.env)


@pytest.mark.parametrize("fault", FAULTS)
def test_fault(client, fault, tmp_path):
    result = verify_on(client, replace(FAULTS[fault], run=fault), tmp_path)
    assert "not proven" not in result.text
    assert "cuda_runtime.h" not in result.text and "stub.c" not in result.text


@pytest.mark.parametrize("fault", FAULTS)
def test_fixed_twin(client, fault, tmp_path):
    verify_on(client, Case(f"{fault} --fixed", steps=60), tmp_path)


@pytest.mark.toolchain
@pytest.mark.parametrize("name", ["cupy", "cuda-bindings", "nvcc"])
def test_a_static_runtime_reaches_nvidias_driver_through_the_shim(name, components, tmp_path):
    """NVIDIA's runtime refuses the stand-in, so without a GPU these get only as far as cuInit."""
    if name == "nvcc":
        command = [*nvcc_client(components, tmp_path, "-O2", "static").program, "recapture"]
    elif name == "cupy":
        command = [components / "cupy-14/bin/python", WORKLOADS / "cupy_graphs.py", "recapture"]
    else:
        code = "from cuda.bindings import runtime; raise SystemExit(int(runtime.cudaMalloc(1)[0] != 0))"
        command = [components / "cuda-bindings/bin/python", "-c", code]
    job = run(tmp_path / "traces", *command, status=1, **real_driver(components, 13))
    trace, result = Trace(job), job.check()
    assert (trace.fields("call_failed", "call")[0], trace.of("loss")) == ("cuInit", [])
    assert result.status == INCONCLUSIVE
    assert "cuInit failed" in result.text
