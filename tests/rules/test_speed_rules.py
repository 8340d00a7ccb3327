"""The rules and notes on speed: faulty programs, their cures, and programs that only look like them."""

import pytest
from cases import INCONCLUSIVE, PASS, Case, names_of, verify

pytestmark = pytest.mark.standin

EAGER = ["--allow-no-graphs"]
NOTES = {"allocator-churn", "host-sync", "tiny-graphs", "input-wait"}


def warned(run, status, rule, cause, *names, options=()):
    command = f"slow_steps.py {run}"
    return {
        run: Case(command, status, rule, cause, list(names), options=list(options)),
        f"{run}-cured": Case(f"{command} cured", options=list(options)),
    }


def healthy(*runs):
    return {run: Case(f"slow_steps.py {run}", options=EAGER) for run in runs}


WARNINGS = {
    **warned("running_mean", INCONCLUSIVE, "graph-skipped", "mutated-input", "@in-place", "@follow", "reason above"),
    **warned("step_as_int", INCONCLUSIVE, "graph-skipped", "new-sizes", "@counted", "as a tensor"),
    **warned("host_positions", INCONCLUSIVE, "graph-skipped", "cpu-tensor", "@positions"),
    **warned("named_stage", PASS, "recompile", "limit", "@staged", "stage == ***", "recompile_limit", options=EAGER),
    **warned("growing_context", PASS, "recompile", "ongoing", "size mismatch", "5 times", options=EAGER),
    **warned("long_batches", PASS, "eager-fallback", "larger", "@fallback", "25% of the steps"),
    "long_batches-as-passes": Case("slow_steps.py long_batches unseen-optimizer", PASS, "eager-fallback", "larger"),
    **warned("odd_sizes", PASS, "eager-fallback", "other-size", "@odd", "33% of the steps"),
    "ahead_of_its_peer": Case("slow_steps.py ahead_of_its_peer", ranks=2, options=EAGER),
    **healthy("skipped_once", "compiled_for_evaluation", "eager_evaluation"),
}


@pytest.mark.parametrize("name", names_of(WARNINGS))
def test_warning(name, tmp_path):
    result = verify(WARNINGS[name], tmp_path)
    assert "move the work" not in result.text or not WARNINGS[name].rule
    assert not any(b"private" in trace.read_bytes() for trace in tmp_path.glob("*.gwt"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("run", "note", "names"),
    [
        ("tidy_requests", "allocator-churn", ["@emptied", "empty_cache() out of the loop"]),
        ("crowded_device", "allocator-churn", ["so full"]),
        ("finished_rows", "host-sync", ["@asked", "24 times"]),
        ("graph_for_each_buffer", "tiny-graphs", ["12 replays"]),
        ("own_reader", "input-wait", ["@reader"]),
        *(
            (f"{run} cured", None, [])
            for run in ("tidy_requests", "finished_rows", "graph_for_each_buffer", "own_reader")
        ),
        *((run, None, []) for run in ("tidy_epochs", "logged_metrics", "waits_in_a_long_step", "slow_but_not_loading")),
    ],
)
def test_note(run, note, names, tmp_path):
    result = verify(Case(f"slow_steps.py {run}", names=names, options=EAGER), tmp_path)
    noted = [finding for finding in result.json["findings"] if finding["rule"] in NOTES]
    assert [finding["rule"] for finding in noted] == [note] * bool(note), result.text
    assert all(5 <= finding["percent_of_step"] <= 100 for finding in noted)


@pytest.mark.slow
def test_a_cache_that_is_turned_off_is_not_taken_for_a_full_device(tmp_path):
    case = Case("slow_steps.py tidy_requests cured", options=EAGER, env={"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"})
    assert [finding["cause"] for finding in verify(case, tmp_path).json["findings"]] == ["caching-off"]
