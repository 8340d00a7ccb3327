"""A short run of the fuzzer, and inputs of the kinds that longer runs have found fault with."""

import re

import pytest
from crafted_traces import Crafted
from fuzz_harness import COMMAND_LINES, fuzz, write_seeds
from harness import TIMEOUT, graphwatch, sanitized

MIB, HUGE = 1 << 20, (1 << 63) - 1


@pytest.mark.toolchain
@pytest.mark.slow
def test_a_short_seeded_run_is_clean(tmp_path):
    write_seeds(tmp_path / "seeds", share=5)
    result = fuzz(tmp_path, "-seed=8", "-runs=1500", capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stderr[-8000:]
    seeded, mutated = (int(re.search(rf"{stage} +cov: (\d+)", result.stderr)[1]) for stage in ("INITED", "DONE"))
    assert 5000 < seeded < mutated


def test_every_command_that_reads_traces_is_fuzzed():
    names = re.findall(r"^  (\w+)  ", graphwatch("--help").stdout, re.MULTILINE)
    readers = {name for name in names if "TRACE..." in graphwatch(name, "--help").stdout.splitlines()[0]}
    assert readers == {line.split()[0] for line in COMMAND_LINES}


def all_of_the_address_space(trace):
    trace.add("allocate", address=0, size=HUGE, stack=1).add("allocate", address=HUGE + 1, size=HUGE, stack=1)
    return [["memory"]]


def a_leak_on_an_endless_device(trace):
    trace.add("device_memory", used=1, total=2 * HUGE).add("instantiate", recording=1, stack=1)
    for step in range(1, 200):
        trace.add("launch", pause=HUGE >> 8, recording=1, stack=1).add("allocate", address=step * MIB, size=1, stack=1)
    return [["check", "--max-growth", "0"], ["memory"], ["report", "--html", "/dev/null"]]


def two_endless_steps(trace):
    trace.add("instantiate", recording=1, stack=1)
    for pause in (1, 1, 1, 2 * HUGE - 100):
        trace.add("launch", pause=pause, recording=1, stack=1)
    return [["diff", "--runs", "1,1"], ["report", "--html", "/dev/null"]]


@pytest.mark.parametrize("craft", [all_of_the_address_space, a_leak_on_an_endless_device, two_endless_steps])
def test_odd_figures_are_read_without_undefined_behaviour(craft, tmp_path):
    trace = Crafted().add("python_frame", id=1, file="job.py", line=1)
    for command in craft(trace):
        result = sanitized(*command, trace.write(tmp_path / "job.gwt"))
        assert result.returncode != 2 and result.stdout, result.stderr
