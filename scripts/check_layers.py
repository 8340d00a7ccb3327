"""usage: check_layers.py OBJECT_FOLDER

Holds the sources under the current folder, and their objects, to the layers that ARCHITECTURE.md lists."""

import graphlib
import re
import subprocess
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

PRODUCTS = ("preload", "analyzer")
MOST_C_FILES = 25
ONE_FILE_EACH = Path("analyzer/rules")

# The user, what it uses, and how.
Use = tuple[Path, Path, str]


def includes(sources: list[Path]) -> Iterator[Use]:
    for source in sources:
        for name in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
            for folder in (source.parent, Path(source.parts[0])):
                if (folder / name).exists():
                    yield source, (folder / name).resolve().relative_to(Path.cwd()), "includes"
                    break


def references(sources: list[Path], objects: Path) -> Iterator[Use]:
    """A header does not show these: one file may declare what a higher one defines."""
    source_of = {str(objects / f"{source}.o"): source for source in sources if source.suffix in (".c", ".S")}
    listing = subprocess.run(["nm", "-APg", *source_of], stdout=subprocess.PIPE, text=True, check=True).stdout
    symbols = [(source_of[path], name, kind) for path, name, kind in re.findall(r"^(.+): (\S+) (\w)", listing, re.M)]
    # The shim exports some of libc's names. To call one of those is to call libc, as far as its code knows.
    definer = {name: source for source, name, kind in symbols if kind != "U" and name not in ("getenv", "dlsym")}
    for source, name, kind in symbols:
        if kind == "U" and name in definer:
            yield source, definer[name], f"uses {name} of"


def problems_with(uses: list[Use], layers: list[Path]) -> Iterator[str]:
    needs = defaultdict(set)
    for user, used, how in uses:
        if layers.index(used.parent) > layers.index(user.parent):
            yield f"{user} {how} {used}, which is in a higher layer"
        elif user.with_suffix("") != used.with_suffix(""):
            needs[str(user.with_suffix(""))].add(str(used.with_suffix("")))
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as circle:
        yield "these use each other in a circle: " + " -> ".join(reversed(circle.args[1]))


def problems(objects: Path) -> Iterator[str]:
    listed = re.findall(rf"^\| `((?:{'|'.join(PRODUCTS)})/\S+)` \|", Path("ARCHITECTURE.md").read_text(), re.MULTILINE)
    layers = list(map(Path, listed))
    for product in PRODUCTS:
        sources = sorted(path for path in Path(product).rglob("*") if path.suffix in (".c", ".h", ".def", ".S"))
        unlisted = sorted({source.parent for source in sources} - set(layers))
        yield from (f"{folder} is no layer of ARCHITECTURE.md" for folder in unlisted)
        if not unlisted:
            yield from problems_with([*includes(sources), *references(sources, objects)], layers)
    yield from (f"ARCHITECTURE.md lists {layer}, which does not exist" for layer in layers if not layer.is_dir())
    sizes = Counter(path.parent for top in (*PRODUCTS, "tests") for path in Path(top).rglob("*.c"))
    for folder, size in sizes.items():
        if size > MOST_C_FILES and folder != ONE_FILE_EACH:
            yield f"{folder} holds {size} C files; split it at {MOST_C_FILES}"


if __name__ == "__main__":
    sys.exit("\n".join(problems(Path(sys.argv[1]))) or None)
