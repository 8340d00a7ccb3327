"""The faults that give wrong results or break a capture, their cures, and programs that only look like them."""

import pytest
from cases import FAIL, INCONCLUSIVE, PASS, Case, names_of, verify
from harness import python, record

pytestmark = pytest.mark.standin

STALE, POOL, STATE = "stale-address", "pool-conflict", "captured-initialization"
KEPT, STAGING, FROZEN = "overwritten-output", "staging-race", "frozen-value"


def fault(run, status, rule, cause, *names, cures=("cured",)):
    cured = {f"{run}-{cure}": Case(f"wrong_results.py {run} {cure}") for cure in cures}
    return {run: Case(f"wrong_results.py {run}", status, rule, cause, list(names))} | cured


def healthy(*runs):
    return {run: Case(f"wrong_results.py {run}") for run in runs}


def noted(run, *names):
    return {run: Case(f"wrong_results.py {run}", names=list(names))}


def broken(run, cause, *names, **more):
    command = f"broken_captures.py {run}"
    faulty = Case(command, FAIL, "broken-capture", cause, list(names), job_status=1, **more)
    return {run: faulty, f"{run}-cured": Case(f"{command} cured", **more)}


OPERANDS = {
    "batched_product": "of cublasGemmStridedBatchedEx",
    "vector_product": "operand x of cublasSgemv_v2",
    "bias": "operand bias of cublasLtMatmul",
    "convolution": "a tensor of cudnnBackendExecute",
    "normalization": "operand bias of cudnnBatchNormalizationForwardInference",
    "efficient_attention": "fmha_cutlassF",
    "cudnn_attention": "a tensor of cudnnBackendExecute",
    "broadcast": "elementwise_kernel",
    "reduction": "reduce_kernel",
    "concatenation": "CatArrayBatchedCopy",
    "dropout": "fused_dropout_kernel",
    "scalar_list": "multi_tensor_apply_kernel",
}

CASES = {
    **{
        name: case
        for run, holder in OPERANDS.items()
        for name, case in fault(run, FAIL, STALE, "freed", "@renewed", holder).items()
    },
    **fault("resumed_optimizer", FAIL, STALE, "freed", "@resumed"),
    **healthy("long_list_then_short"),
    **fault(
        "read_after_other", FAIL, POOL, "read-late", "@second", "@overwrites", "@read", cures=["clone", "own-pool"]
    ),
    **fault("sum_after_other", PASS, POOL, "output-lost", "no proof"),
    **fault("pipeline", FAIL, POOL, "out-of-order", "once for each callable"),
    **fault("on_two_streams", FAIL, POOL, "at-once", "@beside", cures=["relay", "event", "poll", "own-pool"]),
    **healthy("layers_in_order", "buckets_in_any_order", "pieces_in_any_order"),
    **fault("own_optimizer", FAIL, STATE, "optimizer", "@velocity", "2 tensors"),
    **fault("graph_for_each_batch_size", PASS, "dropped-gradient", None, "@dropped", "30 times", "set_to_none=False"),
    **healthy("gradients_copied_out"),
    **fault("position_in_cache", PASS, FROZEN, "variable", "@position", "decoder.position"),
    **fault("cold_step", FAIL, STATE, "optimizer", "12 tensors"),
    **fault("cold_scaler", FAIL, STATE, "first-use", "@scaled"),
    **fault("running_average", PASS, STATE, "first-use", "@average", "meter.average", "inferred"),
    **healthy("sum_of_the_step"),
    "tied-gradients-fixed": Case("compiled.py accumulated_tied_weights --fixed"),
    **fault("window_of_losses", PASS, KEPT, "kept", "log.recent[*]"),
    **fault("graphed_predictions", PASS, KEPT, "kept", "predictions[*]"),
    **fault("static_buffer", INCONCLUSIVE, KEPT, "kept", "[*]", cures=[]),
    **healthy("lists_built_once"),
    **fault("refilled_between_logs", PASS, STAGING, "rewritten", "@staged", "staging (64 float32"),
    **fault("double_buffer", PASS, STAGING, "rewritten", "halves"),
    **healthy("several_replays_of_a_batch"),
    **noted("through_numpy", f"note[{STAGING}]", "NumPy"),
    **fault("schedule_by_hand", PASS, FROZEN, "optimizer", "@optimized", "learning rate", cures=["tensor", "again"]),
    **fault("own_schedule", PASS, FROZEN, "optimizer", "@stepped"),
    **fault("rising_dropout", PASS, FROZEN, "variable", "model.1.p"),
    **fault("weight_in_settings", PASS, FROZEN, "variable", "@weighted", "settings['beta']"),
    **noted("branch_on_step", f"note[{FROZEN}]", "@branched"),
    **healthy("other_optimizer", "namesakes"),
    **broken("tensor_from_a_list", "host-copy", "@listed"),
    **broken("never_forked", "unforked", "@unforked", "side.wait_stream"),
    **broken("work_after_the_join", "unjoined", "@forked", "@late"),
    **broken("earlier_work", "outside-event", "@waited"),
    **broken("query", "synchronize", "@queried"),
    **broken("query_in_thread", "other-thread", "@polled"),
    **broken("pinning_in_thread", "other-thread", "@pinning"),
    **broken("default_stream_warm_up", "warm-up-stream", "@backward"),
    **broken("ddp_on_default_stream", "warm-up-stream", "construct DistributedDataParallel", ranks=1),
    **broken("ddp_warm_up", "ddp-warm-up", "at least 11", ranks=1),
    **broken("collected", "collector", "@collected"),
    **broken("own_generator", "generator", "@drawn", "register_generator_state"),
    **broken("saved_state", "random-state", "@saved", "graphsafe_get_state"),
    **broken("seeded", "random-state", "@seeded"),
    **broken("scaler_step", "synchronize", "@unscaled", "fused=True"),
}


@pytest.mark.parametrize("name", names_of(CASES))
def test_case(name, tmp_path):
    case = CASES[name]
    rules = {finding["rule"] for finding in verify(case, tmp_path).json["findings"]}
    assert case.rule or case.names or not rules & {POOL, STATE, KEPT, STAGING, FROZEN}


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", ["foreach", "fused"])
def test_at_most_a_tenth_of_a_whole_steps_kernels_go_unchecked(optimizer, tmp_path):
    job = record(tmp_path, python("wrong_results.py", "whole_step", optimizer))
    result = job.check()
    assert (result.json["findings"], result.status) == ([], PASS), result.text
    assert 10 * result.json["processes"][0]["uncheckable_kernels"] <= len(job.records("kernel"))


@pytest.mark.slow
def test_a_gradient_is_told_from_an_output_though_the_message_names_a_line(tmp_path):
    case = Case("compiled.py accumulated_tied_weights", FAIL, KEPT, "gradient", ['Stack trace: File "'], job_status=1)
    assert "low-graph-coverage" not in verify(case, tmp_path, {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}).text
