"""The pinned PyTorch's cases, unchanged, on the oldest release that is supported and on the newest."""

import json

import pytest
import test_access_rules
import test_memory_rules
import test_pytorch
import test_recording_rules
from cases import PASS, verify
from harness import SHIM, graphwatch, python, record
from test_neighbours import TOOL, assert_pytorchs_tools_agree, preloads

RELEASES = ["2.8", "2.16"]
CASES = test_recording_rules.CASES | test_memory_rules.CASES | test_access_rules.CASES
FAULTS = ["recapture", "leak", "pools", "freed-workspace", "rebound-input", "sync-in-capture", "missed-kernel"]
OTHERS = ["fsdp-losses-fixed", "fsdp-own-pool", "whole-step", "struct-padding", "leak-stream-ordered", "out-of-memory"]


@pytest.fixture(params=RELEASES)
def release(request, components, monkeypatch):
    monkeypatch.setenv("SIM_ENVIRONMENT", str(components / f"torch-{request.param}"))
    return request.param


def diagnosis_of_the_loop(traces):
    """The release, and all that `check` says of the loop apart from times, sizes of executables and PyTorch's lines."""
    job = record(traces, python("train.py", "--fsdp", "--keep-losses", ranks=2))
    result = job.check().json
    (finding,) = result["findings"]
    places = [(place["role"], place["line"]) for place in finding["locations"] if place["file"].endswith("train.py")]
    diagnosis = {key: finding[key] for key in ("rule", "cause", "ranks", "steps", "recordings")} | {"places": places}
    counts = [(process["steps"], process["recordings"], process["launches"]) for process in result["processes"]]
    report = json.loads(graphwatch("report", "--json", traces).stdout)
    (version,) = {process["properties"]["torch"] for process in report["processes"]}
    return version, diagnosis, counts


@pytest.fixture(scope="module")
def on_the_pinned_release(tmp_path_factory):
    return diagnosis_of_the_loop(tmp_path_factory.mktemp("pinned"))


def test_the_loop_gets_the_same_diagnosis(on_the_pinned_release, release, tmp_path):
    version, *diagnosis = diagnosis_of_the_loop(tmp_path)
    pinned, *expected = on_the_pinned_release
    assert version.startswith(f"{release}.") and version != pinned
    assert diagnosis == expected


@pytest.mark.parametrize("name", [*FAULTS, *(f"{fault}-fixed" for fault in FAULTS), *OTHERS])
def test_case(release, name, tmp_path):
    verify(CASES[name], tmp_path)


@pytest.mark.parametrize("allocator", ["expandable_segments:False", "expandable_segments:True"])
def test_trace_agrees_with_pytorch(release, allocator, tmp_path):
    test_pytorch.test_trace_agrees_with_pytorch(tmp_path, allocator)


def test_profiler_and_memory_history_give_the_same_results(release, tmp_path):
    assert_pytorchs_tools_agree(tmp_path)


def test_a_tool_that_hooks_dlsym_and_cudamalloc_shares_pytorch_with_the_shim(release, tmp_path):
    def with_preloads(name, *libraries):
        settings = {"LD_PRELOAD": preloads(*libraries), "OTHER_TOOL": "chains"}
        return record(tmp_path / name, python("whole_step.py"), settings)

    alone = with_preloads("alone", TOOL)
    assert "other tool: cudaMalloc" in alone.stdout
    for job in (with_preloads("first", SHIM, TOOL), with_preloads("second", TOOL, SHIM)):
        assert (job.stdout, job.check().status) == (alone.stdout, PASS)


@pytest.mark.parametrize("order", [1, -1], ids=["shim_first", "shim_last"])
def test_torch_memory_saver_still_saves_memory(components, order, tmp_path):
    folder = components / "memory-saver"
    libraries = preloads(*[SHIM, folder / "torch_memory_saver_hook_mode_preload_cu13.abi3.so"][::order])
    # Its preload needs the driver, which the script that offers the stand-in does not have yet.
    command = ["sh", "-c", f'LD_PRELOAD={libraries}:$LD_PRELOAD exec "$@"', "sh", *python("paused_memory.py")]
    job = record(tmp_path, command, {"LD_PRELOAD": "", "PYTHONPATH": str(folder)})
    assert (job.stdout, job.check().status) == ("64 MiB were given back\n", PASS)
