"""A table that is full gives no wrong line or figure, and the report says what was lost."""

import sys

import pytest
from harness import WORKLOADS, tagged_line
from shim_harness import run

PROGRAM = WORKLOADS / "many_names.py"


@pytest.mark.slow
@pytest.mark.standin
@pytest.mark.parametrize(
    ("filling", "count", "loss"),
    [
        ("frames", 12000, "later stacks lack their middle"),
        ("<string number %d>", 35000, "later generated code has no name"),
        ("/generated/" + "long/" * 400 + "%d.py", 9000, "later files, functions and kernels have no name"),
    ],
    ids=["frames", "generated", "files"],
)
def test_a_leak_that_begins_once_a_table_is_full(tmp_path, filling, count, loss):
    result = run(tmp_path, sys.executable, PROGRAM, filling, str(count)).check()
    (alarm,) = result.alarms
    assert (alarm["rule"], alarm["bytes_per_step"]) == ("memory-growth", 4 << 20), result.text
    assert tagged_line(PROGRAM, "leak") in result.text and loss in result.text, result.text
