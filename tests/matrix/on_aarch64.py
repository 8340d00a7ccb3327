"""What the suite's own tests leave open on aarch64. These run under the plug-in emulation.py."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import ANALYZER, BUILD, ROOT
from shim_harness import Trace, facts, run
from stored import unpack
from test_stacks import assert_stacks_equal_pythons_own

SYSTEM = Path(os.environ["QEMU_LD_PREFIX"])
NATIVE_ANALYZER = ROOT / "build" / "graphwatch"


@pytest.mark.parametrize("name", [source.stem for source in sorted(ROOT.glob("tests/unit/test_*.c"))])
def test_unit(name):
    result = subprocess.run([BUILD / "unit" / name], capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_python_stacks(tmp_path):
    trace = assert_stacks_equal_pythons_own(tmp_path, SYSTEM / "usr/bin/python3")
    assert trace.properties["python.stacks"] == "yes"


def test_a_trace_is_whole_with_the_64_kib_pages_of_a_grace_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("QEMU_PAGESIZE", "65536")
    monkeypatch.setenv("QEMU_CPU", "neoverse-n1")  # qemu checks SVE loads against pages of 4 KiB whatever it is told
    code = "import mmap; print(mmap.PAGESIZE)"
    assert subprocess.check_output([SYSTEM / "usr/bin/python3", "-c", code]) == b"65536\n"
    job = run(tmp_path, "life", "work", "churn", "launch")
    trace = Trace(job)
    assert (len(trace.of("tensor_alloc")), trace.header["ended"]) == (facts(job)["churns"], "exit")


@pytest.mark.parametrize("stored", sorted(ROOT.glob("tests/traces/*.gwt.xz")), ids=lambda path: path.name)
def test_both_architectures_say_the_same_of_a_trace_from_a_gpu(stored, tmp_path):
    trace = unpack(stored, tmp_path)
    for command in ("report", "graphs", "memory"):
        ours, native = (
            subprocess.run([analyzer, command, trace], capture_output=True, text=True).stdout
            for analyzer in (ANALYZER, NATIVE_ANALYZER)
        )
        assert ours == native != ""
