"""A pytest plug-in that starts aarch64 programs under qemu-user, so that the suite's C tests run unchanged.

Nothing is registered with the kernel, so an emulated program cannot start another. A test that needs that, or that
needs the shim in one of this machine's programs (PyTorch, say), is skipped with the reason.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "shim_harness")
import harness  # noqa: E402
import shim_harness  # noqa: E402

AARCH64 = 183
NATIVE_DEVICE, DEVICE = shim_harness.STAND_IN, harness.BUILD / "device"
SIMULATE = str(harness.ROOT / "scripts" / "simulate")
FOR_THE_LOADER = ("LD_PRELOAD", "LD_LIBRARY_PATH")


def is_foreign(program):
    with open(shutil.which(program) or os.devnull, "rb") as file:
        header = file.read(20)
    return header.startswith(b"\x7fELF") and header[18] == AARCH64


def emulated(command, variables):
    if command[0] == SIMULATE:
        command = command[1:]
        variables["LD_LIBRARY_PATH"] = ":".join(filter(None, [str(DEVICE), variables.get("LD_LIBRARY_PATH")]))
        if not is_foreign(command[0]):
            pytest.skip("needs one of this machine's programs on the device")
    if not is_foreign(command[0]):
        if str(harness.BUILD) in " ".join([variables.get("LD_PRELOAD", ""), *command[1:]]):
            pytest.skip("needs one of this machine's programs to load or start one of aarch64's")
        return command
    if Path(command[0]).name == harness.ANALYZER.name and command[1:2] in (["run"], ["doctor"]):
        pytest.skip("needs an emulated program to start another")
    # qemu's own loader must not see these.
    loader = {name: variables.pop(name) for name in FOR_THE_LOADER if name in variables}
    settings = [f"-E {name}={value}".replace(str(NATIVE_DEVICE), str(DEVICE)) for name, value in loader.items()]
    emulator = [shutil.which("qemu-aarch64"), "-L", os.environ["QEMU_LD_PREFIX"]]
    return [*emulator, *(word for setting in settings for word in setting.split(" ", 1)), *command]


class Popen(subprocess.Popen):
    def __init__(self, command, *arguments, env=None, **options):
        variables = {name: str(value) for name, value in (os.environ if env is None else env).items()}
        if not isinstance(command, str):
            command = emulated(list(map(os.fsdecode, command)), variables)
        super().__init__(command, *arguments, env=variables, **options)


os.environ["SIM_ADDRESSES_GIB"] = "4"  # qemu takes memory for each page that is reserved
subprocess.Popen = Popen
shim_harness.STAND_IN = DEVICE
