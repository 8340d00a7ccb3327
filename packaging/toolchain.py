"""A compiler, an old glibc and the analyzer's libraries, all from conda-forge, so that a build needs no root."""

import fcntl
import json
import os
import platform
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
GLIBC = "2.28"
SUBDIR = {"x86_64": "linux-64"}.get(platform.machine(), f"linux-{platform.machine()}")
TRIPLE = f"{platform.machine()}-conda-linux-gnu"
# The compiler brings libiberty too.
TOOLS = [f"gcc_impl_{SUBDIR}=13.4", f"sysroot_{SUBDIR}={GLIBC}", "make=4.4", "patchelf=0.17"]
# Whatever the Makefile links, or the shim opens, must be here.
LIBRARIES = ["elfutils=0.194", "jansson=2.15", "libunwind=1.8.3", "xxhash=0.8.3", "zlib=1.3", "zstd=1.5.7"]


@dataclass
class Toolchain:
    prefix: Path

    def program(self, name: str) -> Path:
        return self.prefix / "bin" / name

    @property
    def compiler(self) -> Path:
        return self.program(f"{TRIPLE}-gcc")

    @property
    def libraries(self) -> Path:
        return self.prefix / "lib"

    @property
    def glibc(self) -> Path:
        return self.prefix / TRIPLE / "sysroot" / "lib64"

    @property
    def compile_flags(self) -> list[str]:
        return [f"-I{self.prefix / 'include'}", f"-I{ROOT / 'packaging' / 'include'}"]

    @property
    def link_flags(self) -> list[str]:
        return [
            f"-L{self.libraries}",
            f"-Wl,-rpath,{self.libraries},-rpath-link,{self.libraries}",
            "-Wl,--as-needed,--build-id",
        ]

    def licences(self, files: set[str], packages: set[str]) -> dict[str, Path]:
        """Those of the named packages, and of the ones that hold the files."""
        found: dict[str, Path] = {}
        for path in self.prefix.glob("conda-meta/*.json"):
            record = json.loads(path.read_text())
            if record["name"] in packages or files & set(record["files"]):
                folder = Path(record["extracted_package_dir"]) / "info" / "licenses"
                name = f"{record['name']}-{record['version']}"
                found |= {f"{name}/{file.name}": file for file in folder.rglob("*") if file.is_file()}
        return found


def install(folder: Path) -> bool:
    wanted, marker = " ".join(TOOLS + LIBRARIES), folder / "installed"
    if marker.exists() and marker.read_text() == wanted:
        return True
    shutil.rmtree(folder / "prefix", ignore_errors=True)
    environment = os.environ | {"RATTLER_CACHE_DIR": str(folder / "downloads"), "CONDA_OVERRIDE_GLIBC": GLIBC}
    command = [sys.executable, str(ROOT / "scripts" / "conda_create.py"), str(folder / "prefix"), *TOOLS, *LIBRARIES]
    client = subprocess.run(command, env=environment, stderr=subprocess.PIPE, text=True)
    if client.returncode:
        print(f"graphwatch: cannot get the toolchain: {client.stderr.strip()[-600:]}", file=sys.stderr)
        return False
    marker.write_text(wanted)
    return True


def provide(scratch: Path) -> Toolchain | None:
    """None stands for this machine's own compiler and libraries."""
    choice = os.environ.get("GRAPHWATCH_TOOLCHAIN")
    if choice == "system":
        return None
    folder = Path(choice).absolute() / "conda-toolchain" if choice else scratch / "toolchain"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if install(folder):
            return Toolchain(folder / "prefix")
    print("graphwatch: building with this machine's compiler and libraries, for this machine only", file=sys.stderr)
    return None
