"""A quick share of the histories that `make measure-gate` plays."""

import pytest
from histories import CAPPED, FILLER, errors_in, history

pytestmark = pytest.mark.standin


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_each_history_gets_its_true_verdict(first, tmp_path):
    for seed in range(first, first + 30):
        story = history(seed)
        assert errors_in(story, tmp_path / str(seed)) == {story.fault} - {None}, (seed, story.habits)


@pytest.mark.parametrize("seed", [101482, 103196, 103817, 104242])
def test_noise_and_teeth_that_stop_with_their_loop_are_no_leak(seed, tmp_path):
    assert "memory-growth" not in errors_in(history(seed), tmp_path)


# Each has its fault, or what looks like one, in the part that the cap drops.
@pytest.mark.parametrize("seed", [27, 29, 31, 76])
def test_the_size_cap_changes_no_verdict(seed, tmp_path):
    story = history(seed, FILLER)
    assert (
        errors_in(story, tmp_path / "capped", **CAPPED)
        == errors_in(story, tmp_path / "whole")
        == {story.fault} - {None}
    )
