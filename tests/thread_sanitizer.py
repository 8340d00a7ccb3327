"""A pytest plug-in that gives the tests' programs the shim as built under ThreadSanitizer, and fails on any report.

A test that preloads the shim into something else, such as PyTorch, is skipped with the reason.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "shim_harness")
from harness import BUILD, PROGRAMS, ROOT, SHIM  # noqa: E402
from shim_harness import STAND_IN  # noqa: E402

SANITIZED = BUILD / "thread-sanitized"
SIMULATE = str(ROOT / "scripts" / "simulate")
SKIPPED = {}
scratch = tempfile.TemporaryDirectory()
REPORTS = Path(scratch.name)


def sanitized(command, variables):
    libraries = [SANITIZED, *filter(None, [variables.get("LD_LIBRARY_PATH")])]
    if command[0] == SIMULATE:
        command, libraries = command[1:], [*libraries, STAND_IN]
    if not command[0].startswith(str(PROGRAMS)):
        pytest.skip("preloads the shim into a program that is not one of tests/programs")
    preloads = variables.pop("LD_PRELOAD").replace(str(SHIM), str(SANITIZED / SHIM.name))
    variables["LD_LIBRARY_PATH"] = ":".join(map(str, libraries))
    variables["SIM_ADDRESSES_GIB"] = "96"  # the sanitizer leaves a program little address space
    variables["TSAN_OPTIONS"] = f"log_path={REPORTS}/report atexit_sleep_ms=0 die_after_fork=0 report_thread_leaks=0"
    # Its fixed layout clashes with the addresses that newer kernels choose at random.
    return ["setarch", "--addr-no-randomize", "env", f"LD_PRELOAD={SANITIZED / 'libtsan.so'}:{preloads}", *command]


class Popen(subprocess.Popen):
    def __init__(self, command, *arguments, env=None, **options):
        if env and str(SHIM) in env.get("LD_PRELOAD", ""):
            env = dict(env)
            command = sanitized(list(map(os.fsdecode, command)), env)
        super().__init__(command, *arguments, env=env, **options)


@pytest.fixture(autouse=True)
def no_report(request):
    if request.node.originalname in SKIPPED:
        pytest.skip(SKIPPED[request.node.originalname])
    yield
    reports = ""
    for report in REPORTS.glob("report.*"):
        reports += report.read_text()
        report.unlink()
    assert not reports, reports[:6000]


subprocess.Popen = Popen
