"""Findings name tensors and what holds them, and `memory` says what they are for."""

import json

import pytest
from cases import EXPANDABLE, FAIL, Case, names_of, verify
from harness import graphwatch, python, record

EAGER = ["--allow-no-graphs"]
PARAMETER_BYTES = 3 * (512 * 512 + 512) * 4


def leak(habit, *names, **more):
    return Case(f"holders.py {habit}", FAIL, "memory-growth", None, list(names), options=EAGER, **more)


CASES = {
    "slots": leak("callbacks", "held by hooks['metrics'].seen[*][1] (512 x 512 float32, a deque of"),
    "slots-fixed": Case("holders.py callbacks --fixed", options=EAGER),
    "closure": leak("closure", "held by log.<closure>.rows[*]['logits'] (512 x 512 float32, a list of"),
    "exceptions": leak("failures", "held by errors[*].<traceback>.output (512 x 512 float32", "str(error)"),
    "exceptions-fixed": Case("holders.py failures --fixed", options=EAGER),
    "largest": leak("mixed_sizes", "held by seen[*] (512 x 512 float32"),
    "thread": leak("worker", "held by answers[*] (512 x 512 float32, a dict of", "in serve"),
    "subclass": leak("subclass", "held by guarded[*] (512 x 512 float32"),
    "graph": leak("running_sum", "held by an autograd graph", "total (scalar float32"),
    "graph-fixed": Case("holders.py running_sum --fixed", options=EAGER),
    "table-fixed": Case("holders.py table_of_losses --fixed", options=EAGER),
    "cache": leak("cached", "held by mask.<cache>[*] (512 x 512 float32, a dict of", "maxsize"),
    "cache-fixed": Case("holders.py cached --fixed", options=EAGER),
    "limited-cache": leak("limited_cache", "mask.<cache>[*] (512 x 512 float32, an lru_cache of", "300,000 items"),
    "limited-cache-fixed": Case("holders.py limited_cache --fixed", names=["is full", "300 items"], options=EAGER),
    "limited-window": leak("limited_window", "window[*]['logits']", "more than the device has room for"),
    "limited-window-fixed": Case("holders.py limited_window --fixed", names=["is full", "300 items"], options=EAGER),
    "hooks": leak("hooked", "model._forward_hooks[*]", "remove()"),
    "hooks-fixed": Case("holders.py hooked --fixed", options=EAGER),
    "full-in-worker": Case(
        "holders.py until_full_in_worker", FAIL, "out-of-memory", "leak", ["batches[*]"], job_status=1
    ),
    "log": leak("logged", "held by log.handlers[*].buffer[*].args[0] (512 x 512 float32"),
    "iterator": leak("cycled", "no Python object was found to hold them"),
    "queue": leak("prefetched", "held by batches.queue[*]", "filled faster"),
    "queue-fixed": Case("holders.py prefetched --fixed", options=EAGER),
    "handles": leak("handles", "buffers of collectives", "async_op=True", ranks=1),
    "handles-fixed": Case("holders.py handles --fixed", options=EAGER, ranks=1),
    "native": leak("native", "no Python object was found to hold them"),
    "full": Case("holders.py until_full", FAIL, "out-of-memory", "leak", ["embeddings[*]"], job_status=1),
    "stale": Case(
        "holders.py replaced_buffer", FAIL, "stale-address", "freed", ["model.scale (512 float32", "gone to"]
    ),
    "stale-fixed": Case("holders.py replaced_buffer --fixed"),
}


@pytest.mark.parametrize("name", names_of(CASES))
def test_case(name, tmp_path):
    verify(CASES[name], tmp_path)


@pytest.mark.slow
def test_a_variable_of_the_loop_is_not_taken_for_what_a_graph_holds(tmp_path):
    result = verify(leak("table_of_losses", "held by an autograd graph", "losses (16 float32"), tmp_path)
    assert "held by logits" not in result.text


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, EXPANDABLE], ids=["native", "expandable"])
def test_roles_and_modules_add_up_to_pytorchs_own_figure(settings, tmp_path):
    job = record(tmp_path, python("holders.py", "healthy"), settings)
    (process,) = json.loads(graphwatch("memory", "--json", job.traces).stdout)["processes"]
    (device,) = process["devices"]
    roles, modules = device["roles"]["by_role"], device["roles"]["by_module"]
    assert sum(roles.values()) == sum(module["bytes"] for module in modules) == device["fullest"]["allocated_bytes"]
    assert (roles["parameters"], roles["optimizer_state"]) == (PARAMETER_BYTES, 2 * PARAMETER_BYTES)
    assert roles["buffers_and_caches"] == 512 * 4 and roles["activations"] and roles["gradients"] <= PARAMETER_BYTES
    (layers,) = (module for module in modules if module["module"] == "model.layers.*")
    assert layers["by_role"]["parameters"] == PARAMETER_BYTES
    assert "model.layers.*" in graphwatch("memory", job.traces).stdout
