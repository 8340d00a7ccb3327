"""Calls reach the shim through every door, on the stand-in and on NVIDIA's own libraries."""

import re
from pathlib import Path

import pytest
from harness import PROGRAMS, SHIM
from shim_harness import PLAIN, Trace, facts, real_driver, run, runtime_of_pytorch

DOORS = ["symbol", "handle", "default", "cuGetProcAddress", "cuGetProcAddress_v2", "looked_up_look_up"]


@pytest.mark.parametrize("stream", [[], ["per_thread"]], ids=["own_stream", "per_thread"])
@pytest.mark.parametrize("door", DOORS)
def test_calls_are_recorded_once_through_each_door(tmp_path, door, stream):
    job = run(tmp_path, "doors", door, *stream)
    told, trace = facts(job), Trace(job)
    assert trace.fields("allocate", "kind", "address", "size")[1:] == [(PLAIN, told["target"], 12345)]
    assert trace.fields("capture_begin", "stream", "mode") == [(told["stream"], 1)]
    assert trace.fields("instantiate", "capture") == trace.fields("capture_end", "capture")
    assert trace.fields("node_address", "address") == [told["target"]]
    assert trace.fields("launch", "recording", "stream") == [(1, told["stream"])]
    assert trace.fields("eager_kernels", "count") == [1]
    assert trace.fields("release", "address") == [told["target"]]
    assert (trace.of("loss", "call_failed"), job.stderr) == ([], "")


def assert_every_answer_is_wrapped(traces, *arguments, **settings):
    bare, traced = run(None, "lookups", *arguments, **settings), run(traces, "lookups", *arguments, **settings)
    assert traced.stdout == re.sub(r" libcuda\.so\S*$", f" {SHIM.name}", bare.stdout, flags=re.MULTILINE)
    answers = {line.split()[-2] for line in traced.stdout.splitlines() if line.startswith("v2")}
    assert {"cuMemAlloc", "cuMemAlloc_v2", "cuStreamBeginCapture_v2_ptsz", "cuGetProcAddress_v2"} <= answers
    assert (Trace(traced).of("loss"), traced.stderr) == ([], bare.stderr)


@pytest.mark.parametrize("when", [[], ["--init"]], ids=["before_init", "after_init"])
def test_every_version_and_flag_gets_its_own_wrapper(tmp_path, when):
    assert_every_answer_is_wrapped(tmp_path, *when)


@pytest.mark.toolchain
@pytest.mark.parametrize("major", [12, 13])
def test_every_answer_of_nvidias_driver_is_wrapped(tmp_path, components, major):
    assert_every_answer_is_wrapped(tmp_path, "--init", **real_driver(components, major))


def assert_runtime_holds_wrappers(traces, command, **settings):
    def entry_points(job):
        return {(name, Path(owner).name) for name, owner in re.findall(r"^holds (\S+) (.*)$", job.stderr, re.MULTILINE)}

    bare, traced = (run(folder, *command, status=None, **settings) for folder in (None, traces))
    assert (traced.status, traced.stdout) == (bare.status, bare.stdout)
    hooked = set(re.findall(r"^dlsym (\w+):", run(None, "lookups", **settings).stdout, re.MULTILINE))
    expected = {(name, SHIM.name if name in hooked else owner) for name, owner in entry_points(bare)}
    assert entry_points(traced) == expected
    wrapped = {name for name, owner in expected if owner == SHIM.name}
    assert {"cuLaunchKernel", "cuGraphLaunch_ptsz", "cuStreamBeginCapture_v2", "cuMemAlloc_v2"} <= wrapped
    trace = Trace(traced)
    assert trace.of("loss") == []
    if traced.status:
        assert trace.fields("call_failed", "call", "result")[0] == ("cuInit", traced.status)
    else:
        assert 12345 in trace.fields("allocate", "size")


@pytest.mark.toolchain
@pytest.mark.parametrize(("runtime", "driver"), [("13", 13), ("13 static", 13), ("12", 13), ("12", 12)])
def test_nvidias_runtime_receives_the_wrappers(tmp_path, components, runtime, driver):
    commands = {
        "13": ["runtime_client", runtime_of_pytorch()],
        "13 static": ["runtime_client_static"],
        "12": ["runtime_client", components / "runtime-12/nvidia/cuda_runtime/lib/libcudart.so.12"],
    }
    assert_runtime_holds_wrappers(tmp_path, commands[runtime], **real_driver(components, driver))


def test_static_runtime_ends_the_same_on_the_device_at_hand(tmp_path):
    """On the stand-in, which NVIDIA's runtime refuses after its look-ups, that is with the same error."""
    bare, traced = (run(folder, "runtime_client_static", status=None) for folder in (None, tmp_path))
    assert (traced.status, traced.stdout) == (bare.status, bare.stdout)
    assert f"holds cuGraphLaunch {SHIM}" in traced.stderr
    assert traced.status or 12345 in Trace(traced).fields("allocate", "size")


@pytest.mark.parametrize("shim_first", [True, False], ids=["shim_first", "shim_last"])
def test_another_preload_sees_the_same_calls(tmp_path, shim_first):
    preloads = [SHIM, PROGRAMS / "libinterposer.so"]
    job = run(tmp_path, "doors", "symbol", LD_PRELOAD=":".join(map(str, preloads[:: 1 if shim_first else -1])))
    assert job.stdout.count("interposed") == 1
    assert Trace(job).fields("launch", "recording") == [1]


def test_a_function_handed_out_unwrapped_is_a_loss(tmp_path):
    """The wrapper forwards to the other preload, so it cannot stand in for the driver's own function."""
    job = run(tmp_path, "doors", "cuGetProcAddress_v2", LD_PRELOAD=f"{SHIM}:{PROGRAMS / 'libinterposer.so'}")
    (reason,) = Trace(job).fields("loss", "reason")
    assert "cuGraphLaunch" in reason
    assert job.stderr == f"graphwatch: {reason}\n"
