"""A pytest plug-in that gives the tests' programs the shim as built under ThreadSanitizer, and fails on any report."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "shim_harness")
import harness  # noqa: E402
from shim_harness import STAND_IN  # noqa: E402

SANITIZED = harness.BUILD / "thread-sanitized"
SIMULATE = str(harness.ROOT / "scripts" / "simulate")
SKIPPED = {
    "test_the_job_sees_of_a_signal_what_it_saw_without_the_shim": "the sanitizer changes signals' actions itself",
    "test_forks_and_exit_while_another_thread_records": "forks while the sanitizer holds its own lock around dlopen",
    "test_sigkill_at_a_thousand_random_moments": "has one thread, and its moments fall in the sanitizer's start-up",
    "test_native_stacks_are_the_same_without_libunwind": "libunwind cannot run under the sanitizer",
}
CLASHES = {"libfaults.so": "replaces malloc, as the sanitizer does", "libother_tool.so": "hooks the sanitizer's dlsym"}
reports = tempfile.TemporaryDirectory()


def sanitized(command, variables):
    libraries = [SANITIZED, *filter(None, [variables.get("LD_LIBRARY_PATH")])]
    if command[0] == SIMULATE:
        command, libraries = command[1:], [*libraries, STAND_IN]
    if not command[0].startswith(str(harness.PROGRAMS)):
        pytest.skip("preloads the shim into a program that is not one of tests/programs")
    for library, reason in CLASHES.items():
        if library in variables["LD_PRELOAD"]:
            pytest.skip(f"{library} {reason}")
    variables["LD_LIBRARY_PATH"] = ":".join(map(str, libraries))
    variables["SIM_ADDRESSES_GIB"] = "96"  # the sanitizer leaves a program little address space
    variables["TSAN_OPTIONS"] = f"log_path={reports.name}/report atexit_sleep_ms=0 die_after_fork=0"
    preloads = f"{variables.pop('LD_PRELOAD')}:{SANITIZED / 'libtsan.so'}"
    # Its fixed layout clashes with the addresses that newer kernels choose at random.
    return ["setarch", "--addr-no-randomize", "env", f"LD_PRELOAD={preloads}", *command]


class Popen(subprocess.Popen):
    def __init__(self, command, *arguments, env=None, **options):
        if env and str(harness.SHIM) in env.get("LD_PRELOAD", ""):
            env = dict(env)
            command = sanitized(list(map(os.fsdecode, command)), env)
        super().__init__(command, *arguments, env=env, **options)


@pytest.fixture(autouse=True)
def no_report(request):
    if request.node.originalname in SKIPPED:
        pytest.skip(SKIPPED[request.node.originalname])
    yield
    found = ""
    for report in Path(reports.name).iterdir():
        found += report.read_text()
        report.unlink()
    assert not found, found[:6000]


harness.SHIM = SANITIZED / harness.SHIM.name
subprocess.Popen = Popen
