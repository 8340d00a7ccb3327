"""What NVIDIA has added since the stand-in's headers, and that no entry point goes unconsidered."""

import fnmatch
import importlib.util
import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from harness import PROGRAMS, source_of, tagged_line
from shim_harness import GRAPH, PHYSICAL, Trace, run


def on_newer_driver(folder, *scenarios):
    driver = shutil.copy(PROGRAMS / "libnewer_driver.so", folder / "libcuda.newer")
    return run(folder / "traces", "newer_calls", *scenarios, LD_PRELOAD=f"{harness.SHIM}:{driver}")


@pytest.mark.standin
class TestNewerDriver:
    def test_an_unknown_form_that_is_only_looked_up_costs_nothing(self, tmp_path):
        job = on_newer_driver(tmp_path, "look_up", "work")
        assert (job.stderr, job.check().status, job.check().json["notices"]) == ("", 0, [])

    def test_an_unknown_form_that_is_called_works_and_is_named(self, tmp_path):
        job = on_newer_driver(tmp_path, "look_up", "work", "look_up", "call_it", "call_it")
        assert job.stderr.count("calls of cuLaunchKernel went unrecorded") == 1
        assert job.check().status == 3 and "calls of cuLaunchKernel went unrecorded" in job.check().text

    def test_memory_from_the_third_form_of_add_node_and_in_a_part_of_a_device(self, tmp_path):
        trace = Trace(on_newer_driver(tmp_path, "add_node", "create_in_part_of_device"))
        assert trace.fields("allocate", "kind", "size", "device")[-2:] == [(GRAPH, 3 << 20, 0), (PHYSICAL, 2 << 20, 1)]

    def test_a_recaptured_graph_holds_its_new_addresses(self, tmp_path):
        job = on_newer_driver(tmp_path, "recapture")
        assert len(Trace(job).of("capture_end")) == 2
        assert [alarm["rule"] for alarm in job.check().alarms] == ["stale-address"]
        assert tagged_line(source_of("newer_calls.c"), "freed") in job.check().text

    def test_every_copy_of_a_batch_is_looked_at(self, tmp_path):
        assert Trace(on_newer_driver(tmp_path, "copy_from_pageable")).fields("pageable_copy", "bytes") == [24, 40]

    def test_a_call_that_is_not_followed_is_named(self, tmp_path):
        result = on_newer_driver(tmp_path, "work", "create_array").check()
        assert result.status == 0 and "it called cuArrayCreate, whose work graphwatch does not follow" in result.text


def exports_of(library):
    listing = subprocess.run(["nm", "--dynamic", "--defined-only", library], capture_output=True, text=True, check=True)
    names = (line.split()[-1].partition("@")[0] for line in listing.stdout.splitlines())
    return {name for name in names if re.match(r"(cu|nccl)[A-Z]", name)}


def excuses():
    lines = Path(__file__).with_name("unhooked_calls.txt").read_text().split("\n\n")[1:]
    return [
        pattern for reason, _, patterns in (block.partition("\n") for block in lines) for pattern in patterns.split()
    ]


@pytest.mark.toolchain
def test_every_entry_point_that_does_work_is_hooked_or_excused(components):
    newest = components / "newest-nvidia" / "nvidia"
    (pytorchs_nccl,) = importlib.util.find_spec("nvidia.nccl").submodule_search_locations
    libraries = [*components.glob("driver-*/cuda-compat/libcuda.so.1")]
    libraries += [Path(folder, "lib", "libnccl.so.2") for folder in (pytorchs_nccl, newest / "nccl")]
    declared = re.findall(r"CUresult\s+CUDAAPI\s+(cu\w+)\s*\(", (newest / "cu13" / "include" / "cuda.h").read_text())
    names, hooked = set(declared).union(*map(exports_of, libraries)), exports_of(harness.SHIM)
    assert len(libraries) == 4 and {"cuGraphAddNode_v3", "ncclAllReduceConfig", "cuMemcpy_ptds"} <= names

    does_work = (
        "nccl|Alloc|Create|Import|Map|Register|Memcpy|Memset|Cpy|Copy|Batch|Prefetch|Launch|Capture|Add.*Node|Value"
    )
    families = {name.partition("_")[0] for name in hooked}
    unhooked = {name for name in names - hooked if re.search(does_work, name) or name.partition("_")[0] in families}
    excused = {
        pattern: {name for name in unhooked if fnmatch.fnmatchcase(name.partition("_")[0], pattern)}
        for pattern in excuses()
    }
    assert sorted(unhooked.difference(*excused.values())) == []
    assert [pattern for pattern, matches in excused.items() if not matches] == []
    assert sorted(name for name in unhooked if name.partition("_")[0] in families) == []
