"""The shim changes nothing in the programs that it is loaded into."""

import errno
import re
import shutil
import subprocess
import sys

import pytest
from harness import PROGRAMS, SHIM, source_of
from shim_harness import Trace, facts, run

SIGNAL_CALLS = {"sigaction", "signal", "sysv_signal", "__sysv_signal", "sigprocmask", "pthread_sigmask"}


def assert_unchanged(tmp_path, *command):
    outcomes = []
    for name, traces in (("bare", None), ("traced", "traces")):
        folder = tmp_path / name
        folder.mkdir()
        job = run(traces, *command, status=None, cwd=folder)
        files = {path.name: path.is_dir() or path.read_bytes() for path in folder.iterdir()}
        outcomes.append((job.status, job.stdout, job.stderr, files))
    assert outcomes[0] == outcomes[1]
    return job


def test_bash(tmp_path):
    script = "echo a | tr a b; (exit 3); echo $?; ls /proc/self/fd; trap -p; echo oops >&2; exit 5"
    assert assert_unchanged(tmp_path, shutil.which("bash"), "-c", script).status == 5


@pytest.mark.toolchain
def test_gcc(tmp_path):
    assert assert_unchanged(tmp_path, shutil.which("gcc"), "-O2", source_of("host.c"), "-o", "host").status == 0


def test_python_that_never_touches_cuda(tmp_path):
    code = """
import ctypes, multiprocessing, os, signal, subprocess, threading
print(ctypes.CDLL("libm.so.6").ilogb(ctypes.c_double(1024)), hasattr(ctypes.CDLL(None), "cuInit"))
child = multiprocessing.get_context("fork").Process(target=os._exit, args=(4,))
child.start(), child.join()
print(child.exitcode, subprocess.call(["false"]), os.listdir("/proc/self/fd"), len(os.listdir("/proc/self/task")))
print([signal.getsignal(number) for number in range(1, 32)])
"""
    assert assert_unchanged(tmp_path, sys.executable, "-c", code).stdout.startswith("10 False\n4 1 ")


def test_counting_devices_leaves_no_file(tmp_path):
    run(tmp_path, "life", "count_devices")
    assert list(tmp_path.iterdir()) == []


def test_dlsym_and_dlerror_answer_as_without_the_shim(tmp_path):
    answers = assert_unchanged(tmp_path, "loader", PROGRAMS / "libplugin.so").stdout.splitlines()
    assert {
        "no driver, RTLD_DEFAULT, cuInit: null, undefined",
        "no nccl, RTLD_DEFAULT, ncclAllReduce: null, undefined",
        "main, RTLD_NEXT, getpid: found, no error",
        "plugin, RTLD_DEFAULT, plugin_only: found, no error",
        "plugin, RTLD_DEFAULT, cuInit: found, no error",
        "local driver, RTLD_DEFAULT, cuInit: null, undefined",
        "global driver, driver, cuLaunchKernelEx: found, no error",
    } <= set(answers)


def test_exceptions_and_thread_exits_still_unwind(tmp_path):
    job = run(tmp_path, "host", PROGRAMS / "libunwinding.so", "unwind")
    assert facts(job) == {
        "returned": 1,
        "thrown": 1,
        "caught": 1,
        "exited": 1,
        "cancelled": 1,
        "libunwind_is_global": 0,
    }
    trace = Trace(job)
    modules = [trace.stack(stack)[0]["module"] for stack in trace.fields("allocate", "stack")]
    assert modules == [str(PROGRAMS / "libunwinding.so")] * 4


def test_errno_is_kept_when_the_trace_cannot_be_opened():
    job = run("/dev/null/traces", "allocations", "errno_kept")
    assert "not recording" in job.stderr
    assert facts(job)["errno"] == facts(run(None, "allocations", "errno_kept"))["errno"] != errno.ENOTDIR


def output_of(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.toolchain
def test_shim_links_only_libc():
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", output_of("readelf", "--dynamic", SHIM)))
    assert needed - {"libdl.so.2", "libpthread.so.0"} == {"libc.so.6"}  # parts of glibc, apart before 2.34


@pytest.mark.toolchain
def test_shim_exports_only_what_it_intercepts():
    exports = [line.split()[-1] for line in output_of("nm", "--dynamic", "--defined-only", SHIM).splitlines()]
    others = {name for name in exports if not re.match(r"cu(pti|blas|dnn)?[A-Z]|nccl[A-Z]|_ZN3c10", name)}
    assert others == {"dlsym", "getenv", "_exit", "_Exit", "kill"} | SIGNAL_CALLS
