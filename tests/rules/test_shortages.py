"""Each cause of running out of memory or wasting it, each of its cures, and programs that only look like it."""

import json

import pytest
from cases import FAIL, INCONCLUSIVE, PASS, Case, names_of, verify
from harness import WORKLOADS, graphwatch, python, record

pytestmark = pytest.mark.standin

OOM, GROWTH = "out-of-memory", "memory-growth"
SMALL_CARD = {"SIM_MEMORY_MIB": "2048"}
ASYNC = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
EXPANDABLE = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
LARGE_WORKSPACES = {"CUBLAS_WORKSPACE_CONFIG": ":4096:8"}
EAGER = ["--allow-no-graphs"]
PAIR = {"ranks": 2}
NEEDLESS_TENSORS = (WORKLOADS / "needless_tensors.py").read_text()


def case(run, *expected, env=None, **more):
    program = "needless_tensors.py" if f"def {run.split()[0]}(" in NEEDLESS_TENSORS else "shortages.py"
    return Case(f"{program} {run}", *expected, env=SMALL_CARD | (env or {}), options=EAGER, **more)


def dies(run, cause, *names, **more):
    return case(run, FAIL, OOM, cause, list(names), job_status=1, **more)


def cured(run, *cures, **more):
    """The job must finish, and pass."""
    return {f"{run}-{cure}": case(f"{run} {cure}", **more) for cure in cures}


CASES = {
    "buckets": dies("buckets", "pool-per-graph", "@scratch", "graph_pool_handle", "gives back 1.6 GiB"),
    **cured("buckets", "share"),
    "static_inputs": dies("static_inputs", "demand", "@static", "inputs[*]"),
    **cured("static_inputs", "share"),
    "accumulators": dies("accumulators", "record-stream", "@accumulated"),
    **cured("accumulators", "one-stream"),
    "validation": dies("validation", "pool-per-graph", "gives back 1000 MiB"),
    **cured("validation", "share"),
    "idle_pool": dies("idle_pool", "idle-pool", "@scratch", "graph.pool()"),
    **cured("idle_pool", "capture", "delete"),
    "compiled_pool": dies("compiled_pool", "idle-pool", "torch.compile"),
    **cured("compiled_pool", "compile", "no-graphs"),
    "prefetch": dies("prefetch", "record-stream", "@shard"),
    "prefetch-expandable": dies("prefetch", "record-stream", "@shard", env=EXPANDABLE),
    "prefetch-with-room": case("prefetch", PASS, "pool-growth", "excess", ["@shard"], env={"SIM_MEMORY_MIB": "8192"}),
    **cured("prefetch", "join", "setting"),
    "forked_capture": case("forked_capture"),
    "late_free": dies("late_free", "freed-in-capture", "@cleared"),
    "late_free-expandable": dies("late_free", "freed-in-capture", "@cleared", env=EXPANDABLE),
    **cured("late_free", "before"),
    "bare_capture": dies("bare_capture", "cached", "during a capture", "empty_cache"),
    **cured("bare_capture", "empty"),
    "library": dies("library", "cached", "@cached", "requests of its own"),
    **cured("library", "empty"),
    "own_pool": dies("own_pool", "cached", "@pooled", "MemPool"),
    **cured("own_pool", "delete", "setting"),
    "pinned_down": dies("pinned_down", "pinned-segment", "@statistic", "statistics[*]", "@batch"),
    **cured("pinned_down", "expandable", "empty"),
    "other_stream": dies("other_stream", "other-stream", "@staging"),
    **cured("other_stream", "one", "expandable"),
    "scattered_pages": dies("scattered_pages", "fragmentation", "tensors that last"),
    **cured("scattered_pages", "first"),
    "workspaces": dies("workspaces", "workspaces", "@product", env=LARGE_WORKSPACES),
    **cured("workspaces", "fewer", env=LARGE_WORKSPACES),
    **cured("workspaces", "smaller", env={"CUBLAS_WORKSPACE_CONFIG": ":16:8"}),
    "checkpoint": dies("checkpoint", "checkpoint", "@loaded", "held by state[", "map_location", "request succeeds"),
    "checkpoint-stream-ordered": dies("checkpoint", "checkpoint", "@loaded", env=ASYNC),
    **cured("checkpoint", "host"),
    "assigned_checkpoint": dies("assigned_checkpoint", "demand", "parameters 512 MiB"),
    "predictions": dies("predictions", "leak", "@evaluated", "results['logits'][*]"),
    "summed_loss": dies("summed_loss", "leak", "@evaluated", "tensor.item()", "autograd graph"),
    "joined": dies("joined", "leak", "@joined", "anew and larger"),
    **cured("predictions", "host") | cured("summed_loss", "item") | cured("joined", "less"),
    "layer_by_layer": dies("layer_by_layer", "demand", "activations", "torch.utils.checkpoint"),
    "many_layers": dies("many_layers", "demand", "@layer", "roles: parameters", "0 steps"),
    "many_experts": dies("many_experts", "demand", "@expert", "0 steps"),
    "loose_parameters": dies("loose_parameters", "demand", "roles: parameters"),
    "layer_for_each_request": dies("layer_for_each_request", "leak", "held by layers", "roles: parameters"),
    "chained": dies("chained", "chain", "@link", "state (8192 x 1024", "no_grad", "fail: 1 error"),
    **cured("chained", "no-grad", "detach", "checkpoint"),
    "outputs_with_graphs": dies("outputs_with_graphs", "leak", "autograd graph", "corners[*]"),
    "halved_batch": dies("halved_batch", "traceback", "@attempted", "<handled exception>.<traceback>.", "except block"),
    **cured("halved_batch", "afterwards"),
    "reloaded": dies("reloaded", "old-model", "@built", "held by model", "gives back 1.3 GiB"),
    **cured("reloaded", "delete"),
    "evaluated_with_autograd": dies("evaluated_with_autograd", "grad-in-evaluation", "@unguarded", "model.eval()"),
    **cured("evaluated_with_autograd", "no-grad"),
    "previous_output": dies("previous_output", "previous-result", "@scored", "held by logits", "request succeeds"),
    **cured("previous_output", "delete"),
    "previous_output_with_graph": dies(
        "previous_output_with_graph", "previous-result", "output['scores']", "no_grad", "back 823 MiB"
    ),
    **cured("previous_output_with_graph", "delete", "no-grad"),
    "feeds_itself": dies("feeds_itself", "demand"),
    "cache_for_each_layer": dies("cache_for_each_layer", "demand", "@keys", "caches[*]"),
    "weights_in_a_dict": dies("weights_in_a_dict", "demand", "weights[*]"),
    "cache_for_each_request": dies("cache_for_each_request", "leak", "caches[*]"),
    "corners": case("corners", FAIL, GROWTH, None, ["[*] (16 uint8", "a view of 16 B, which keeps all 8.0 MiB"]),
    **cured("corners", "host"),
    "inside_with_block": dies("inside_with_block", "demand", "held by hidden (1048576000 uint8, in encode)"),
    "summed_before_backward": dies("summed_before_backward", "leak", "total (scalar", "backward() on each loss"),
    **cured("summed_before_backward", "each"),
    "progressive_resizing": case("progressive_resizing"),
    "unfreezing": case("unfreezing"),
    "optimizer_for_each_epoch": case("optimizer_for_each_epoch", FAIL, GROWTH, None, ["optimizers["]),
    "features_on_host": dies("features_on_host", "leak", "autograd graph", "features[*] (1024 float32", "detach()"),
    **cured("features_on_host", "detach"),
    "index_on_host": dies("index_on_host", "leak", "autograd graph", "x 1024 float32, in index_on_host", "detach()"),
    **cured("index_on_host", "detach"),
    "kept_gradients": case("kept_gradients", FAIL, GROWTH, None, ["4.0 MiB a step"]),
    "one_long_batch": dies("one_long_batch", "demand", "never asked for over", "unusually large"),
    "one_long_sequence": dies("one_long_sequence", "demand", "unusually large", "above some size"),
    "decoding": case("decoding", names=["note[memory-growth]", "attention cache", "@cache"]),
    "decoding-full": dies("decoding full", "demand", "attention cache", "cache[*]"),
    "decoding-outputs": case("decoding outputs", FAIL, GROWTH, None, ["@token", "outputs[*]"]),
    "sorted_by_length": case("sorted_by_length", names=["note[memory-growth]", "inputs seem to get longer", "@logits"]),
    "lengthened_in_forward": case("lengthened_in_forward", FAIL, GROWTH, None, ["@lengthened"]),
    **{
        f"layers-{loop}": Case(
            f"bounded_loops.py {loop}", names=["note[memory-growth]", "layers", "@packed"], options=EAGER
        )
        for loop in ("by_index", "by_name", "in_comprehension")
    },
    **{
        f"layers-{loop}": Case(f"bounded_loops.py {loop}", FAIL, GROWTH, None, ["@packed"], options=EAGER)
        for loop in ("for_each_request", "for_each_request_in_comprehension", "for_each_thread")
    },
    "tokens": Case("bounded_loops.py one_sequence", names=["for each token", "@scored"], options=EAGER),
    "tokens-of-a-library": Case("bounded_loops.py one_sequence_of_a_library", names=["for each token"], options=EAGER),
    "tokens-kept": Case("bounded_loops.py scores_of_all_sequences", FAIL, GROWTH, None, ["history[*]"], options=EAGER),
    **{
        f"parts-{loop}": Case(f"bounded_loops.py {loop}", names=["note[memory-growth]", "parts of one"], options=EAGER)
        for loop in ("joined", "joined_at_once", "joined_by_key", "joined_gradients")
    },
    **{
        f"parts-{loop}": Case(f"bounded_loops.py {loop}", FAIL, GROWTH, None, [holder], options=EAGER)
        for loop, holder in [
            ("joined_beside_a_leak", "@logged"),
            ("views_are_joined", "a view of"),
            ("graphs_are_joined", "torch.cat([layer("),
            ("others_are_joined", "parts[*]"),
            ("joined_in_each_turn", "parts[*]"),
        ]
    },
    "sessions": case("sessions", FAIL, GROWTH, None, ["1.0 MiB a step", "50 steps"]),
    "memoized": case("memoized", FAIL, GROWTH, None, ["@memoized"]),
    "garbage": dies("garbage", "cycle", "@attempt"),
    "garbage-stream-ordered": dies("garbage", "cycle", "@attempt", env=ASYNC),
    **cured("garbage", "break", "drop", "collect"),
    "never_collected": case("never_collected", FAIL, GROWTH, None, ["@attempt", "reference cycle", "break that"]),
    "some_garbage": case("some_garbage", PASS, "reference-cycle", None, ["@attempt"]),
    **cured("some_garbage", "break"),
    "kept_trials": case("kept_trials", FAIL, GROWTH, None, ["held by finished[0]"]),
    "trials": case("trials"),
    "two_parts": dies("two_parts", "several", "700 MiB idle in graph pools", "588 MiB in segments that small"),
    "unknown_limit": dies("unknown_limit", "unknown", "cause not found"),
    "too_much": dies("too_much", "demand", "optimizer state", "could be spared", "shard it"),
    "dies_otherwise": case("dies_otherwise", INCONCLUSIVE, names=["KeyError", f"note[{OOM}]"], job_status=1),
    "streams": case("streams", PASS, "stranded-cache", None, ["@packed", "32 streams"]),
    **cured("streams", "one"),
    "side_by_side": case("side_by_side"),
    "pinned": case("pinned", FAIL, GROWTH, "pinned", ["@pinned", "4.0 MiB a step", "pageable"]),
    **cured("pinned", "pageable"),
    "groups": case("groups", FAIL, GROWTH, None, ["@communicator", "destroy_process_group", "NCCL's"], **PAIR),
    **cured("groups", "destroy", **PAIR),
    "early_context": case("early_context", PASS, "stray-context", None, ["@early", "rank 1", "set_device"], **PAIR),
    **cured("early_context", "first", **PAIR),
    "late_context": case("late_context", **PAIR),
    "both_devices": case("both_devices", **PAIR),
}


@pytest.mark.parametrize("name", names_of(CASES))
def test_case(name, tmp_path):
    verify(CASES[name], tmp_path)


@pytest.mark.slow
def test_a_request_that_needs_a_whole_segment_is_not_put_down_to_a_limit(tmp_path):
    job = record(tmp_path, python("shortages.py", "last_mebibytes"), SMALL_CARD, 1)
    assert "2.0 MiB asked" in job.check().text and "a limit applied" not in job.check().text


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, EXPANDABLE], ids=["native", "expandable"])
def test_every_byte_is_accounted_for_at_the_failure(settings, tmp_path):
    job = record(
        tmp_path, python("shortages.py", "two_parts" if not settings else "too_much"), SMALL_CARD | settings, 1
    )
    (process,) = json.loads(graphwatch("memory", "--json", job.traces).stdout)["processes"]
    failure = process["devices"][0]["failure"]
    (*_, totals), (*_, driver) = (
        [entry for entry in job.records(name) if entry["time"] <= failure["time_microseconds"]]
        for name in ("tensor_totals", "device_memory")
    )
    assert failure["roles"]["bytes"] + sum(failure["free_by_reason"].values()) == totals["reserved"]
    assert failure["used_bytes"] == driver["used"]
    assert "segments, when memory ran out" in graphwatch("memory", job.traces).stdout
