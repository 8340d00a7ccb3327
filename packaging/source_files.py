"""uthash and the chart library, which conda-forge lacks. Neither is compiled, so a copy from any system will do."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

UTHASH_REPOSITORY = "https://github.com/troydhanson/uthash"
UTHASH_COMMIT = "e493aa90a2833b4655927598f169c31cfcdf7861"  # 2.3.0
UTHASH_HEADER = "usr/include/uthash.h"
CHART_FILES = {
    "CHART_LIBRARY": "usr/share/javascript/dygraphs/dygraph.min.js",
    "CHART_LICENCE": "usr/share/doc/libjs-dygraphs/copyright",
}


@dataclass
class Sources:
    headers: Path
    variables: dict[str, str]  # for make
    licences: dict[str, Path]


def succeeds(folder: Path, *command: str | Path) -> bool:
    return (
        bool(shutil.which(command[0])) and not subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL).returncode
    )


def unpack_with_apt(package: str, folder: Path) -> bool:
    """With lists of its own, apt needs no root."""
    lists = folder / "lists"
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={lists}", f"-oDir::Cache={folder}", "-oAPT::Sandbox::User=root"]
    if not lists.exists():
        (lists / "partial").mkdir(parents=True)
        succeeds(folder, *apt, "update")  # one unreachable source fails it, though the others may have the package
    return succeeds(folder, *apt, "download", package) and all(
        succeeds(folder, "dpkg-deb", "--extract", file, folder) for file in folder.glob(f"{package}_*.deb")
    )


def root_with(file: str, package: str, folder: Path) -> Path | None:
    """The machine's own root if it has the file, or else a folder that Debian's package was unpacked into."""
    if Path("/", file).exists():
        return Path("/")
    return folder if unpack_with_apt(package, folder) and (folder / file).exists() else None


def find_uthash(folder: Path) -> Path:
    if root := root_with(UTHASH_HEADER, "uthash-dev", folder):
        return (root / UTHASH_HEADER).parent
    cloned = succeeds(folder, "git", "clone", "--quiet", "--no-checkout", UTHASH_REPOSITORY, "uthash")
    if not cloned or not succeeds(folder / "uthash", "git", "checkout", "--quiet", UTHASH_COMMIT):
        raise SystemExit(f"graphwatch: the build needs uthash.h, and neither apt nor {UTHASH_REPOSITORY} gave it")
    return folder / "uthash" / "src"


def find_chart_library(folder: Path) -> dict[str, str]:
    if "CHART_LIBRARY" in os.environ:
        return {}
    # Slim images leave out /usr/share/doc, so the library can be there without its licence.
    roots = {name: root_with(file, "libjs-dygraphs", folder) for name, file in CHART_FILES.items()}
    if not all(roots.values()):
        print("graphwatch: HTML reports will lack their timeline; see docs/install.md", file=sys.stderr)
    return {name: str(root / CHART_FILES[name]) for name, root in roots.items() if root}


def provide(folder: Path) -> Sources:
    # The headers are copied, since the rest of /usr/include belongs to another glibc.
    headers = folder / "headers"
    headers.mkdir(parents=True)
    uthash = find_uthash(folder)
    for name in ("uthash.h", "utlist.h", "utarray.h", "utstring.h"):
        shutil.copy(uthash / name, headers)
    licence = folder / "uthash-licence"
    licence.write_text((uthash / "uthash.h").read_text().partition("*/")[0].removeprefix("/*"))
    return Sources(headers, find_chart_library(folder), {"uthash/LICENSE": licence})
