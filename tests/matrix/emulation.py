"""A pytest plug-in that starts aarch64 programs under qemu-user, so that the suite's C tests run unchanged.

Nothing is registered with the kernel, so an aarch64 program starts only if it is named on a test's command line. A test
that needs more, such as the shim in this machine's PyTorch, is skipped with the reason.
"""

import os
import shutil
import subprocess

import pytest

pytest.register_assert_rewrite("harness", "shim_harness")
import harness  # noqa: E402
import shim_harness  # noqa: E402

AARCH64 = 183
NATIVE_DEVICE, DEVICE = str(shim_harness.STAND_IN), str(harness.BUILD / "device")
SIMULATE, EMULATE = str(harness.ROOT / "scripts" / "simulate"), str(harness.BUILD / "emulate")
SKIPPED = {
    "test_awkward_folders_work": "preloads the shim into one of this machine's programs",
    "test_the_user_can_lift_the_limits": "qemu takes much of the address space that the test allows",
    "test_the_first_fault_is_told_once_and_survives_an_abort": "qemu adds a line of its own to an abort",
    "test_a_long_read_has_a_progress_bar_on_a_terminal_only": "takes minutes under qemu",
}
START_THEMSELVES = ("sharing",)
USUAL_GIB, WHOLE_CARD_GIB = "4", "96"  # qemu takes time and memory for each page that is reserved
INHERITED = ("QEMU_LD_PREFIX", "SIM_ADDRESSES_GIB")


def is_foreign(word):
    if not shutil.which(word) or ".so" in os.path.basename(word):
        return False
    with open(shutil.which(word), "rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and header[18] == AARCH64


def emulated(command, variables):
    libraries = variables.get("LD_LIBRARY_PATH", "").replace(NATIVE_DEVICE, DEVICE)
    if command[0] == SIMULATE:
        command, libraries = command[1:], f"{DEVICE}:{libraries}".rstrip(":")
        if not is_foreign(command[0]) and command != ["env", "-0"]:
            pytest.skip("needs one of this machine's programs on the device")
    if libraries:
        variables["LD_LIBRARY_PATH"] = libraries
    if not is_foreign(command[0]):
        if str(harness.BUILD) in " ".join([variables.get("LD_PRELOAD", ""), *command[1:]]):
            pytest.skip("needs one of this machine's programs to load or start one of aarch64's")
        return command
    if command[1:2] == ["doctor"] or (command[1:2] == ["run"] and not any(map(is_foreign, command[1:]))):
        pytest.skip("needs the analyzer to start this machine's programs, or itself")
    if os.path.basename(command[0]) in START_THEMSELVES:
        pytest.skip("needs an emulated program to start another")
    variables |= {name: os.environ[name] for name in INHERITED if name not in variables}
    return [part for word in command for part in ([EMULATE, word] if is_foreign(word) else [word])]


class Popen(subprocess.Popen):
    def __init__(self, command, *arguments, env=None, **options):
        variables = {name: str(value) for name, value in (os.environ if env is None else env).items()}
        if not isinstance(command, str):
            command = emulated(list(map(os.fsdecode, command)), variables)
        super().__init__(command, *arguments, env=variables, **options)


def pytest_runtest_setup(item):
    if item.originalname in SKIPPED:
        pytest.skip(SKIPPED[item.originalname])
    os.environ["SIM_ADDRESSES_GIB"] = WHOLE_CARD_GIB if "until-full" in item.name else USUAL_GIB


os.environ["SIM_ADDRESSES_GIB"] = USUAL_GIB
subprocess.Popen = Popen
shim_harness.STAND_IN = harness.BUILD / "device"
