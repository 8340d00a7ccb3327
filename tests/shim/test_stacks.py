"""Python's stacks and native ones."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import PROGRAMS, SHIM, WORKLOADS, graphwatch, source_of, tagged_line
from shim_harness import STAND_IN, Trace, run


def record_python(traces, interpreter):
    job = run(traces, interpreter, source_of("python_stacks.py"))
    return {int(size): stack for size, stack in json.loads(job.stdout).items()}, Trace(job)


def assert_stacks_equal_pythons_own(traces, interpreter):
    expected, trace = record_python(traces, interpreter)
    recorded = {size: trace.python_stack(stack) for size, stack in trace.fields("allocate", "size", "stack")}
    assert recorded.keys() == expected.keys()
    assert [(recorded[size], stack) for size, stack in expected.items() if recorded[size] != stack][:3] == []
    return trace


def test_stacks_of_the_python_that_runs_the_tests(tmp_path):
    trace = assert_stacks_equal_pythons_own(tmp_path, sys.executable)
    assert trace.properties["python"] == sys.version.split()[0]
    native = [frame for frame in trace.stack(trace.fields("allocate", "stack")[0]) if "module" in frame]
    assert any("ffi" in Path(frame["module"]).name for frame in native)


@pytest.mark.toolchain
@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_stacks_of_every_supported_python(tmp_path, components, version):
    trace = assert_stacks_equal_pythons_own(tmp_path, components / f"python-{version}/bin/python")
    assert trace.properties["python"].startswith(f"{version}.")
    assert trace.properties["python.stacks"] == "yes"


@pytest.mark.toolchain
@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"])
def test_sizes_and_classes_on_every_supported_python(tmp_path, components, version):
    job = run(tmp_path, components / f"python-{version}/bin/python", WORKLOADS / "size_variables.py")
    trace = Trace(job)
    shared = ("num_tokens", 300)
    assert trace.fields("capture_size", "name", "value") == [("batch_size", 7), ("batch_size", 100_000), shared]
    scopes = {frame["scope"] for frame in trace.of("python_frame") if frame["function"] == "plain"}
    assert scopes == ({"Server"} if version != "3.10" else {""})


@pytest.mark.toolchain
@pytest.mark.parametrize("version", ["3.9", "3.14t"], ids=["unknown", "free_threaded"])
def test_another_python_gets_native_stacks_and_the_report_says_so(tmp_path, components, version):
    expected, trace = record_python(tmp_path, components / f"python-{version}/bin/python")
    assert trace.properties["python.stacks"] == "no"
    assert trace.of("python_frame") == []
    assert sorted(size for size, stack in trace.fields("allocate", "size", "stack") if stack) == sorted(expected)
    for command in ("report", "check"):
        assert "so stacks are native ones" in graphwatch(command, tmp_path).stdout


@pytest.mark.toolchain
@pytest.mark.parametrize(("version", "rules"), [("3.15", ["stale-address"]), ("3.14t", []), ("3.9", [])])
def test_what_only_pythons_stacks_can_prove_is_no_error_without_them(tmp_path, components, version, rules):
    interpreter = components / f"python-{version}/bin/python"
    result = run(
        tmp_path, interpreter, WORKLOADS / "freed_input.py", PROGRAMS / "libc10.so", PROGRAMS / "libc10_cuda.so"
    ).check()
    assert [alarm["rule"] for alarm in result.alarms] == rules, result.text
    assert ("stale only once their segment is gone" in result.text) == (not rules)


def native_stack(traces, **settings):
    trace = Trace(run(traces, "allocations", "set_up", "nested", **settings))
    return trace.stack(trace.fields("allocate", "stack")[-1])


def test_native_stack_starts_in_the_program_and_leaves_the_shim_out(tmp_path):
    modules = [frame["module"] for frame in native_stack(tmp_path)]
    assert modules[:4] == [str(PROGRAMS / "allocations")] * 4
    assert Path(modules[4]).name.startswith("libc")
    assert str(SHIM) not in modules


@pytest.mark.toolchain
def test_native_frames_lead_to_their_lines(tmp_path):
    frames = native_stack(tmp_path)[:2]
    command = ["addr2line", "--basenames", "-e", frames[0]["module"], *(hex(frame["offset"]) for frame in frames)]
    lines = [line.split()[0] for line in subprocess.check_output(command, text=True).splitlines()]
    assert lines == [tagged_line(source_of("allocations.c"), tag) for tag in ("inner", "outer")]
    notes = subprocess.check_output(["readelf", "--notes", frames[0]["module"]], text=True)
    assert f"Build ID: {frames[0]['build_id']}\n" in notes


@pytest.mark.standin
def test_native_stacks_are_the_same_without_libunwind(tmp_path):
    (tmp_path / "libunwind.so.8").write_text("not a library")
    without = native_stack(tmp_path / "without", LD_LIBRARY_PATH=f"{tmp_path}:{STAND_IN}")
    usual = native_stack(tmp_path / "usual")
    assert [frame["offset"] for frame in without] == [frame["offset"] for frame in usual] != []
