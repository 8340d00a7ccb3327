"""Other tools in the same process get the same results with the shim as without, and hide nothing from it silently."""

import json
import sys

import pytest
from cases import INCONCLUSIVE
from harness import PROGRAMS, SHIM, record, source_of
from shim_harness import STAND_IN, Trace, real_driver, run, runtime_of_pytorch

TOOL = PROGRAMS / "libother_tool.so"
RUNTIME = STAND_IN / "libcudart.so.13"
NOTHING_SEEN = "the driver was loaded, but no call to it was seen: "
AHEAD = f"{TOOL.name} answers dlsym ahead of graphwatch"


def preloads(*libraries):
    return ":".join(map(str, libraries))


def assert_inconclusive(job, reason):
    result = job.check("--allow-no-graphs")
    assert result.status == INCONCLUSIVE
    assert reason in " ".join(result.text.split())
    assert reason in job.stderr


@pytest.mark.standin
@pytest.mark.parametrize(
    ("habits", "order", "hidden"),
    [
        ("", (SHIM, TOOL), None),
        ("", (TOOL, SHIM), NOTHING_SEEN + AHEAD),
        ("chains", (SHIM, TOOL), None),
        ("chains", (TOOL, SHIM), None),
        ("wraps", (SHIM, TOOL), f"{NOTHING_SEEN}calls of cuGetProcAddress may go unrecorded, since {TOOL.name}"),
        ("wraps", (TOOL, SHIM), NOTHING_SEEN + AHEAD),
        ("chains wraps", (SHIM, TOOL), f"calls of cuGetProcAddress may go unrecorded, since {TOOL.name}"),
        ("chains wraps", (TOOL, SHIM), None),
    ],
    ids=lambda value: f"{value[0].stem}_first" if isinstance(value, tuple) else str(value)[:12],
)
def test_a_tool_that_hooks_dlsym_and_cudamalloc(tmp_path, habits, order, hidden):
    alone = run(None, "runtime_client", LD_PRELOAD=preloads(TOOL, RUNTIME), OTHER_TOOL=habits)
    job = run(tmp_path, "runtime_client", LD_PRELOAD=preloads(*order, RUNTIME), OTHER_TOOL=habits)
    assert job.stdout == alone.stdout
    assert "other tool: cudaMalloc 12345" in job.stdout
    assert ("other tool: cuMemAlloc 12345" in job.stdout) == ("wraps" in habits)
    if hidden:
        assert_inconclusive(job, hidden)
    else:
        trace = Trace(job)
        assert (trace.fields("allocate", "size"), trace.of("loss")) == ([12345], [])


def test_a_program_that_is_only_partly_hidden_does_not_pass(tmp_path):
    job = run(tmp_path, "doors", "cuGetProcAddress_v2", LD_PRELOAD=preloads(TOOL, SHIM))
    assert len(Trace(job).of("allocate")) == 1, "the fixture's, which is made through a linked symbol"
    assert_inconclusive(job, AHEAD)


@pytest.mark.standin
def test_a_library_that_binds_past_every_preload(tmp_path):
    code = f"import ctypes, os; ctypes.CDLL('{RUNTIME}', os.RTLD_DEEPBIND).cudaFree(None)"
    assert_inconclusive(run(tmp_path, sys.executable, "-c", code), f"{NOTHING_SEEN}the program reaches it past")


@pytest.mark.toolchain
@pytest.mark.parametrize("major", [12, 13])
def test_nvidias_driver_tells_a_hidden_start_from_none(tmp_path, components, major):
    settings = real_driver(components, major) | {"LD_PRELOAD": preloads(TOOL, SHIM)}
    only_loaded = run(tmp_path, sys.executable, "-c", "import ctypes; ctypes.CDLL('libcuda.so.1')", **settings)
    assert (only_loaded.files, only_loaded.stderr) == ([], "")
    runtime = {12: components / "runtime-12/nvidia/cuda_runtime/lib/libcudart.so.12", 13: runtime_of_pytorch()}[major]
    assert_inconclusive(run(tmp_path, "runtime_client", runtime, status=None, **settings), NOTHING_SEEN + AHEAD)


@pytest.mark.slow
def test_pytorch_whose_driver_calls_are_hidden_does_not_pass_on_its_tensors_alone(tmp_path):
    command = ["python", "-c", "import torch; torch.ones(4, device='cuda')"]
    job = record(tmp_path, command, env={"LD_PRELOAD": preloads(TOOL, SHIM)})
    assert Trace(job).of("tensor_alloc")
    assert_inconclusive(job, f"the driver was loaded, but calls to it were not seen: {AHEAD}")


def assert_pytorchs_tools_agree(traces, **settings):
    command = ["python", source_of("torch_tools.py")]
    bare, traced = record(traces, command, env=settings | {"LD_PRELOAD": ""}), record(traces, command, env=settings)
    told, trace = json.loads(traced.stdout), Trace(traced)
    assert told == json.loads(bare.stdout)
    assert {"alloc", "free_completed", "segment_alloc", "oom"} <= {action for action, *_ in told["history"]}
    assert any(name == "aten::mm" and device_bytes for name, _, _, device_bytes in told["operators"])
    sizes = [trace.sites[site]["size"] for site in trace.fields("tensor_alloc", "site")]
    assert sizes == [size for size, *_ in told["profiled_blocks"] if size > 0] != []
    assert (told["profiled_failures"], trace.of("loss")) == (1, [])


@pytest.mark.slow
def test_pytorchs_profiler_and_memory_history_give_the_same_results(tmp_path):
    assert_pytorchs_tools_agree(tmp_path)
