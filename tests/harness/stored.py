"""The traces in tests/traces, and what a release made of them in tests/released."""

import lzma

from harness import ROOT

TRACES, RELEASED = ROOT / "tests" / "traces", ROOT / "tests" / "released"
NAMES = sorted(path.name.removesuffix(".gwt.xz") for path in TRACES.iterdir())


def unpack(packed, folder):
    folder.mkdir(exist_ok=True)
    (folder / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    return folder / packed.stem


def stored_trace(name, folder):
    return unpack(TRACES / f"{name}.gwt.xz", folder)


def stored_traces(name, folder):
    """A job of several ranks has a folder of them."""
    if (TRACES / name).is_dir():
        return [unpack(packed, folder) for packed in sorted((TRACES / name).iterdir())]
    return [stored_trace(name, folder)]


def stored_summaries(name, folder):
    return [unpack(packed, folder) for packed in sorted((RELEASED / name).glob("*.gws.xz"))]
