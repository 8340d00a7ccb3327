"""Makes an installation stand alone: it carries every library but glibc, and asks nothing of a newer glibc."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from toolchain import GLIBC, TRIPLE, Toolchain

OPENED_BY_SHIM = ["libunwind.so.8"]
USED_AS_HEADERS = {"xxhash"}


def read_elf(tools: Toolchain, file: Path, option: str) -> str:
    command = [str(tools.program(f"{TRIPLE}-readelf")), "--wide", option, str(file)]
    return subprocess.run(command, env={"LC_ALL": "C"}, stdout=subprocess.PIPE, text=True, check=True).stdout


def needed_beside_glibc(tools: Toolchain, file: Path) -> list[str]:
    names = re.findall(r"\(NEEDED\).*\[(.*)\]", read_elf(tools, file, "--dynamic"))
    return [name for name in names if (tools.libraries / name).exists() or not (tools.glibc / name).exists()]


def require_old_glibc(tools: Toolchain, file: Path) -> None:
    for version in re.findall(r"Name: GLIBC_(\S+)", read_elf(tools, file, "--version-info")):
        if not re.fullmatch(r"[\d.]+", version) or [*map(int, version.split("."))] > [*map(int, GLIBC.split("."))]:
            raise SystemExit(f"graphwatch: {file.name} needs glibc {version}, and the wheel is for {GLIBC}")


def set_search_path(tools: Toolchain, file: Path, path: str, *options: str) -> None:
    subprocess.run([tools.program("patchelf"), *options, "--set-rpath", path, file], check=True)


def bundle(tools: Toolchain, analyzer: Path, folder: Path) -> dict[str, Path]:
    """Copies the libraries into the shim's folder, and gives their licences."""
    own = [analyzer, *folder.iterdir()]
    wanted = [*OPENED_BY_SHIM, *(name for file in own for name in needed_beside_glibc(tools, file))]
    while wanted:
        copy = folder / wanted.pop()
        if not copy.exists():
            shutil.copy(tools.libraries / copy.name, copy)
            wanted += needed_beside_glibc(tools, copy)
    # An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, where a job's environment may have older libraries.
    # The second place is where they lie inside the wheel, which is where auditwheel looks.
    inside = os.path.relpath(folder, analyzer.parent.parent)
    set_search_path(tools, analyzer, f"$ORIGIN/../{inside}:$ORIGIN/../data/{inside}", "--force-rpath")
    for shim in own[1:]:
        set_search_path(tools, shim, "$ORIGIN")
    for file in [analyzer, *folder.iterdir()]:
        require_old_glibc(tools, file)
    return tools.licences({f"lib/{file.name}" for file in folder.iterdir()}, USED_AS_HEADERS)
