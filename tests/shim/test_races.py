"""The shim's tests that start threads, again under ThreadSanitizer. `make test-threads` runs all the others too."""

import re
import subprocess
import sys

import pytest
from harness import ROOT, TIMEOUT


@pytest.mark.toolchain
@pytest.mark.slow
def test_no_race_is_reported(tmp_path):
    subjects = ("stress", "process", "failed_calls", "queue", "nvtx", "lost_trace")
    files = [ROOT / "tests" / "shim" / f"test_{name}.py" for name in subjects]
    options = ["-p", "thread_sanitizer", "-p", "no:cacheprovider", f"--basetemp={tmp_path}", "-q", "--tb=short"]
    # In the last, the sanitizer's own `signal` calls the shim's `sigaction`.
    chosen = "thread and not pytorch and not forks_and_exit and not lost_trace or emptied-handles-exit"
    command = [sys.executable, "-m", "pytest", *options, "-k", chosen, *files]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0 and "skipped" not in result.stdout, result.stdout[-8000:]
    assert int(re.search(r"(\d+) passed", result.stdout)[1]) >= 8
