"""A name that goes to another tensor while the one that a graph holds lives on."""

import pytest
from cases import PASS, Case, names_of, verify

pytestmark = pytest.mark.standin

HEALTHY = [
    "saved_input cured",
    "assigned_weights cured",
    "adapters cured",
    "example_under_two_names",
    "filled_by_its_method",
    "graphed_callable",
    "benchmarks",
    "averaged_for_evaluation",
    "graph_for_each_adapter",
    "adapter_captured_then_taken_off",
]


def fault(run, cause, *names):
    return {run: Case(f"rebindings.py {run}", PASS, "rebound-input", cause, list(names))}


CASES = {
    **fault("saved_input", "variable", "runner.tokens (64 x 256", "@batch", "@captured", "@replayed", "copy_("),
    **fault("second_of_two_graphs", "variable", "first (64 x 256 float32"),
    **fault("assigned_weights", "weight", "model.0.weight", "and 3 more", "assign=True"),
    **fault("adapters", "weight", "model.0.weight"),
    **{run.replace(" ", "-"): Case(f"rebindings.py {run}") for run in HEALTHY},
}


@pytest.mark.parametrize("name", names_of(CASES))
def test_case(name, tmp_path):
    verify(CASES[name], tmp_path)
