"""Fills the wheel with what `make install` installs, built for glibc 2.28, and with the libraries that it needs."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).parent))

import portable
import source_files
import toolchain

# pip leaves out a wheel's lib/ when it installs with --target.
SHIM_FOLDER = "libexec/graphwatch"
# A conda environment or a module system sets these for the machine's own compiler.
COMPILER_VARIABLES = ("CFLAGS", "CPPFLAGS", "LDFLAGS", "CPATH", "C_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH")


def make_scratch() -> Path:
    """make cannot build in a folder with a space or the like in its path."""
    plain = shlex.quote(tempfile.gettempdir()) == tempfile.gettempdir() and ":" not in tempfile.gettempdir()
    return Path(tempfile.mkdtemp(prefix="graphwatch-build-", dir=None if plain else "/tmp"))


def make_install(root: Path, scratch: Path, tools: toolchain.Toolchain | None, sources: source_files.Sources) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "LD_PRELOAD")}
    flags, variables = ["-O2", f"-I{sources.headers}"], sources.variables
    if tools:
        environment = {name: value for name, value in environment.items() if name not in COMPILER_VARIABLES}
        environment["PATH"] = f"{tools.program('')}:{os.environ.get('PATH', os.defpath)}"  # the linker runs make too
        flags += tools.compile_flags
        variables = variables | {"CC": shlex.quote(str(tools.compiler)), "LDFLAGS": shlex.join(tools.link_flags)}
    variables = variables | {"CFLAGS": shlex.join(flags), "BUILD": str(scratch / "build"), "SHIM_FOLDER": SHIM_FOLDER}
    variables |= {"DESTDIR": "", "PREFIX": str(scratch / "prefix")}
    make = str(tools.program("make")) if tools else "make"
    command = [
        make,
        "-s",
        f"-j{len(os.sched_getaffinity(0))}",
        *(f"{name}={value}" for name, value in variables.items()),
    ]
    if not shutil.which(make) or subprocess.run([*command, "install"], cwd=root, env=environment).returncode:
        advice = "" if tools else " This machine's own compiler and libraries were used; docs/install.md lists them."
        raise SystemExit(f"graphwatch: the build failed.{advice}")


class MakeInstall(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            raise SystemExit("graphwatch runs on Linux only")
        self.scratch = make_scratch()
        try:
            self.fill(build_data)
        except BaseException:
            shutil.rmtree(self.scratch)
            raise

    def fill(self, build_data: dict[str, Any]) -> None:
        prefix = self.scratch / "prefix"
        analyzer = prefix / "bin" / "graphwatch"
        tools, sources = toolchain.provide(self.scratch), source_files.provide(self.scratch / "sources")
        make_install(Path(self.root), self.scratch, tools, sources)
        licences = sources.licences
        if tools:
            licences = licences | portable.bundle(tools, analyzer, prefix / SHIM_FOLDER)
        system = f"manylinux_{toolchain.GLIBC.replace('.', '_')}" if tools else "linux"
        build_data |= {"pure_python": False, "tag": f"py3-none-{system}_{platform.machine()}"}
        files = {str(file): str(file.relative_to(prefix)) for file in prefix.rglob("*") if file.is_file()}
        files |= {str(file): f"share/licenses/graphwatch/{name}" for name, file in licences.items()}
        del files[str(analyzer)]
        build_data |= {"shared_scripts": {str(analyzer): analyzer.name}, "shared_data": files}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self.scratch)
