import os
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness", "cases", "shim_harness")

STARTUP = str(Path(__file__).resolve().parent / "harness" / "startup")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [STARTUP, os.environ.get("PYTHONPATH")]))


@pytest.fixture(scope="session")
def components():
    """The folder of NVIDIA's real libraries and of the other Pythons. Tests that use it are marked `toolchain`."""
    setup = Path(__file__).resolve().parent.parent / "scripts" / "setup-components"
    return Path(subprocess.run([setup], stdout=subprocess.PIPE, text=True, check=True).stdout.strip())
