"""What the tests of diff, the HTML report and the Perfetto export share."""

import shutil

from shim_harness import run


def steady_ranks(folder, settings):
    """Runs steady.c once for each rank's settings."""
    for rank, own in enumerate(settings):
        run(folder, "steady", *own.split(), status=None, RANK=rank, WORLD_SIZE=len(settings))
    return folder


def chromium_path():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "the report's tests need Chromium or Chrome on PATH"
    return path
