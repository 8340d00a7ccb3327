"""Traces that were compressed or archived get one line, whose command makes them readable."""

import bz2
import gzip
import lzma
import shutil
import subprocess

import pytest
from harness import graphwatch
from shim_harness import run


@pytest.fixture
def trace(tmp_path):
    (file,) = run(tmp_path / "made", "stress", "work").files
    return file


def assert_advice_works(folder, given, then):
    refusal = graphwatch("check", given, cwd=folder)
    (line,) = refusal.stderr.splitlines()
    assert refusal.returncode == 2 and "Unpack it" in line
    command = line.partition("Unpack it")[2].partition(": ")[2]
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
    assert graphwatch("check", then, cwd=folder).returncode == 0


@pytest.mark.parametrize("given", ["file", "folder"])
@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_a_compressed_trace(tmp_path, trace, suffix, module, given):
    (tmp_path / "sent").mkdir()
    packed = f"sent/it's $(mine).gwt.{suffix}"
    (tmp_path / packed).write_bytes(module.compress(trace.read_bytes()))
    assert_advice_works(tmp_path, packed if given == "file" else "sent", "sent")


def test_a_compressed_trace_is_not_passed_over_for_one_that_is_not(tmp_path, trace):
    (trace.parent / "other.gwt.gz").write_bytes(gzip.compress(trace.read_bytes()))
    assert_advice_works(tmp_path, "made", "made")


def test_a_compressed_trace_that_kept_its_name(tmp_path, trace):
    (tmp_path / "sent.gwt").write_bytes(gzip.compress(trace.read_bytes()))
    assert_advice_works(tmp_path, "sent.gwt", "unpacked.gwt")


@pytest.mark.parametrize("given", ["file", "folder"])
@pytest.mark.parametrize(
    ("kind", "name"), [("gztar", "t.tgz"), ("gztar", "t.tar.gz"), ("tar", "t.tar"), ("zip", "t.zip")]
)
def test_an_archive(tmp_path, trace, kind, name, given):
    (tmp_path / "sent").mkdir()
    shutil.move(shutil.make_archive(tmp_path / "packed", kind, tmp_path, "made"), tmp_path / "sent" / name)
    assert_advice_works(tmp_path / "sent", name if given == "file" else ".", ".")
