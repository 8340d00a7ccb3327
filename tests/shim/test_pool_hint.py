"""The hint that graph pools keep growing, from pool_habits.c."""

import pytest
from shim_harness import run

HINT = "graph memory pools keep growing"


def hints(job):
    return [line for line in job.stderr.splitlines() if HINT in line]


@pytest.mark.parametrize("before", [[], ["start_up"]], ids=["at_once", "after_start_up"])
def test_pools_that_grow_during_work_get_one_hint(tmp_path, before):
    (hint,) = hints(run(tmp_path, "pool_habits", *before, "growing"))
    assert hint.endswith(f"graphwatch memory {tmp_path}")


@pytest.mark.parametrize("habit", ["start_up", "given_back", "tiny", "ever_smaller", "ever_rarer", "outside_captures"])
def test_other_habits_get_none(tmp_path, habit):
    assert hints(run(tmp_path, "pool_habits", habit)) == []


@pytest.mark.standin
def test_what_looks_like_a_start_up_gets_one_once_it_threatens_the_device(tmp_path):
    assert len(hints(run(tmp_path, "pool_habits", "start_up", SIM_MEMORY_MIB=1500))) == 1
