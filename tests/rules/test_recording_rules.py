"""The recording rules' faulty programs, their fixed twins, and healthy programs that look faulty, end to end."""

import json
import re

import pytest
from cases import EXPANDABLE, FAIL, HINTS, INCONCLUSIVE, PASS, Case, names_of, verify
from harness import PROGRAMS, WORKLOADS, graphwatch, python, record, tagged_line

LOOP, SLOW, COVERAGE = "unbounded-rerecord", "slow-settling", "low-graph-coverage"


def loop(run, cause, **expected):
    return Case(run, FAIL, LOOP, cause, **expected)


def fsdp_loop(run, blames, help_text, *more, ranks=1, **expected):
    names = ["_fsdp_param.py", "MemPool", help_text, *more]
    return loop(run, "moved-input", names=names, blames=blames, ranks=ranks, **expected)


OFF_DEVICE, SIDE_STREAM = "off the device", "a stream of their own"
HABITS = "fsdp_habits.py"
FIRST_OF_TWO = {"ranks": 1, "env": {"FAKE_WORLD_SIZE": "2"}}  # for a third of the time that two real ranks take

# Each `help:` line is followed by a case named after the faulty one.
CASES = {
    "fsdp-losses": fsdp_loop(
        "train.py --fsdp --keep-losses",
        "loss",
        OFF_DEVICE,
        "held by losses[*]",
        ranks=2,
        fresh=True,
        steps=40,
        hint=HINTS[0],
    ),
    "fsdp-losses-fixed": Case("train.py --fsdp --keep-losses --fixed", steps=40, **FIRST_OF_TWO),
    "fsdp-documents": fsdp_loop("train.py --fsdp --documents", "documents", SIDE_STREAM, hint=HINTS[0], **FIRST_OF_TWO),
    "fsdp-documents-fixed": Case("train.py --fsdp --documents --fixed", **FIRST_OF_TWO),
    "fsdp-bursts": fsdp_loop("logged_losses.py --every 50 --steps 395", "loss", OFF_DEVICE, steps=395, **FIRST_OF_TWO),
    "fsdp-settles-late": Case(
        "logged_losses.py --window 20 --steps 400",
        PASS,
        SLOW,
        "moved-input",
        ["_fsdp_param.py"],
        "loss",
        **FIRST_OF_TWO,
    ),
    "fsdp-own-pool": Case("logged_losses.py --own-pool", ranks=2),
    "fsdp-own-pool-on-one-rank": Case("logged_losses.py --own-pool", ranks=1),
    "fsdp-too-short": Case(
        "train.py --fsdp --steps 3", INCONCLUSIVE, names=["Run it for longer"], steps=3, **FIRST_OF_TWO
    ),
    "fsdp-without-graphs": Case(
        "train.py --fsdp --keep-losses --mode default",
        INCONCLUSIVE,
        names=["no graph launch"],
        steps=40,
        **FIRST_OF_TWO,
    ),
    "without-fsdp": Case("train.py --keep-losses --documents", steps=40),
    "metric": fsdp_loop(f"{HABITS} --habit accuracy", "accuracy", OFF_DEVICE, steps=40),
    "metric-as-item": Case(f"{HABITS} --habit accuracy --cure item", ranks=1),
    "metric-on-host": Case(f"{HABITS} --habit accuracy --cure host", ranks=1),
    "metric-expandable": fsdp_loop(f"{HABITS} --habit accuracy", "accuracy", OFF_DEVICE, env=EXPANDABLE),
    "metric-no-reshard": fsdp_loop(f"{HABITS} --habit accuracy --no-reshard", "accuracy", OFF_DEVICE),
    "metric-in-inference": fsdp_loop(f"{HABITS} --habit accuracy --inference", "accuracy", OFF_DEVICE, steps=40),
    "metric-beside-harmless-noise": fsdp_loop(
        f"{HABITS} --habit accuracy --on-side-stream samples", "accuracy", OFF_DEVICE
    ),
    "metric-with-accumulation-and-evaluation": fsdp_loop(
        f"{HABITS} --habit accuracy --accumulate 3 --evaluate-every 10 --steps 30", "accuracy", OFF_DEVICE, steps=30
    ),
    "sizes": fsdp_loop(f"{HABITS} --habit samples", "samples", SIDE_STREAM),
    "sizes-on-side-stream": Case(f"{HABITS} --on-side-stream samples", ranks=1),
    "counts": fsdp_loop(f"{HABITS} --habit crops", "crops", SIDE_STREAM),
    "counts-on-side-stream": Case(f"{HABITS} --on-side-stream crops", ranks=1),
    "lifetimes": fsdp_loop(f"{HABITS} --habit reservoir", "reservoir", SIDE_STREAM),
    "lifetimes-on-side-stream": Case(f"{HABITS} --on-side-stream reservoir", ranks=1),
    "accumulation": Case(f"{HABITS} --accumulate 8 --steps 15", ranks=1, steps=15),
    "evaluation": Case(f"{HABITS} --evaluate-every 10 --zero-grad-first --steps 60", ranks=1, steps=60),
    "adapter-swap": loop("adapter_swap.py", "moved-input", names=["@adapter", "in place"], steps=600),
    "adapter-swap-fixed": Case("adapter_swap.py --fixed", steps=600),
    "shapes": loop("shapes.py", "shape", names=["@call", "pad inputs", " x 128 float32"], steps=600),
    "shapes-fixed": Case("shapes.py --fixed", steps=600),
    "recapture": loop("recapture.py", "identical", names=["@capture", "capture once"], steps=100, hint=HINTS[0]),
    "recapture-fixed": Case("recapture.py --fixed", steps=100),
    "graph-cache": loop("graph_cache.py", "identical", names=["@capture", "6 different graphs", "room for that many"]),
    "graph-cache-fixed": Case("graph_cache.py --fixed"),
    "folds": Case("folds.py", env={"SIM_MEMORY_MIB": "2048"}),
    "folds-kept": Case("folds.py --kept"),
    "serving": Case("serving.py"),
    "whole-step": Case("whole_step.py", steps=50),
    "job-died": Case("whole_step.py --die", INCONCLUSIVE, names=["exited with status 1"], job_status=1),
    "growing-context": loop("compiled.py growing_context", "shape", names=["@layer"], steps=120),
    "growing-context-fixed": Case("compiled.py growing_context --fixed", steps=120),
    "shuffled-calls": loop("compiled.py shuffled_calls", "unknown", names=["TORCH_LOGS"]),
    "shuffled-calls-fixed": Case("compiled.py shuffled_calls --fixed"),
    "ragged-evaluation": loop("compiled.py ragged_evaluation", "shape", names=["@ragged"], steps=30),
    "ragged-training": loop("compiled.py ragged_training", "shape", steps=200),
    "short-evaluation": Case("compiled.py short_evaluation", steps=30),
    "rubbish-in-struct": loop("compiled.py rubbish_in_struct", "identical", names=["@foreach"]),
    "keyed-graphs": loop("keyed_graphs.py", "unknown", names=["@capture", "a cache's key"]),
    "keyed-graphs-fixed": Case("keyed_graphs.py --fixed"),
    "sliding-window": loop("compiled.py sliding_window", "moved-input", names=["@data"]),
    "sliding-window-fixed": Case("compiled.py sliding_window --fixed"),
    "given-up": Case(
        "compiled.py given_up",
        PASS,
        "graph-skipped",
        "other",
        ["@table", "gives up"],
        also=[(SLOW, "moved-input")],
        steps=400,
    ),
    "late-buckets": Case("compiled.py late_buckets", steps=500),
    "warmed-up": Case("compiled.py warmed_up"),
    "many-layers": Case("compiled.py many_layers", steps=12),
    "plain-sgd": Case("compiled.py plain_sgd", steps=25),
    "closure": Case("compiled.py closure", steps=20),
    "c-identical": loop("loops identical", "identical", names=["@capture"], steps=60, hint=HINTS[0]),
    "c-identical-fixed": Case("loops captured_once", steps=60),
    "c-instantiated-again": loop("loops instantiated_again", "identical", names=["@instantiate"]),
    "c-moved": loop("loops moved", "moved-input", names=["@input", "allocate the buffer once"]),
    "c-moved-fixed": Case("loops moved_fixed"),
    "c-shape": loop("loops shape", "shape", names=["<<<60, 1>>>", "keep one graph for each"]),
    "c-shape-fixed": Case("loops shape_fixed"),
    "c-number": loop("loops number", "shape", names=["argument 3 of store", "in device memory"]),
    "c-number-fixed": Case("loops number_fixed"),
    "c-structure": loop("loops structure", "structure", names=["60 nodes, not 59", "stays the same"]),
    "c-structure-fixed": Case("loops structure_fixed"),
    "c-rarely": loop("loops rarely", "identical", steps=240),
    "c-each-epoch": Case("loops each_epoch", steps=600),
    "c-twice-more": Case("loops twice_more", INCONCLUSIVE, names=["step 81 of 120", "243 steps should do"]),
    "c-once-more": Case("loops once_more"),
    "c-stops-late": Case("loops stops_late", PASS, SLOW, "identical", ["until step 30"]),
    "c-too-short": Case("loops too_short", INCONCLUSIVE),
    "c-updated-for-ever": Case("loops updated_for_ever"),
    "c-auto-tuned": Case("loops auto_tuned"),
    "c-layer-by-layer": Case("loops layer_by_layer"),
    "c-first-step-only": Case("loops first_step_only", INCONCLUSIVE),
    "c-long-tail": Case("loops long_tail"),
    "c-thousands-at-start-up": Case("loops thousands_at_start_up", steps=60),
    "c-never-launched": Case("loops never_launched", INCONCLUSIVE, names=["no graph launch"]),
    "c-error-beats-death": loop("loops identical die", "identical", names=["exited with status 4"], job_status=4),
}
HEALTHY_WITH_LAG = [
    "fsdp-losses-fixed",
    "fsdp-documents-fixed",
    "fsdp-own-pool",
    "shapes-fixed",
    "serving",
    "whole-step",
]


@pytest.mark.parametrize("name", names_of(CASES))
def test_case(name, tmp_path):
    verify(CASES[name], tmp_path)


@pytest.mark.standin
@pytest.mark.parametrize("name", names_of(CASES, HEALTHY_WITH_LAG))
def test_healthy_programs_pass_when_streams_finish_late(name, tmp_path):
    verify(CASES[name], tmp_path, {"SIM_LAG": "7"})


@pytest.mark.parametrize("habit", ["accuracy", "samples"])
@pytest.mark.slow
def test_the_snippet_that_explain_prints_ends_the_loop(habit, tmp_path):
    page = graphwatch("explain", LOOP).stdout
    snippet = tmp_path / "snippet.py"
    snippet.write_text(re.search(r"## FSDP2.*?```python\n(.*?)```", page, re.DOTALL)[1])
    verify(Case(f"{HABITS} --habit {habit} --snippet {snippet}", **FIRST_OF_TWO), tmp_path)
    report = json.loads(graphwatch("report", "--json", tmp_path).stdout)
    assert f"PyTorch {report['processes'][0]['properties']['torch'].split('+')[0]}" in page


@pytest.mark.slow
def test_counts_equal_pytorchs_own(tmp_path):
    job = record(tmp_path, python(HABITS, "--habit", "accuracy", ranks=2))
    own = sorted(map(json.loads, job.stdout.splitlines()), key=lambda counts: counts["rank"])
    assert own[0]["recordings"] > 100
    memory = json.loads(graphwatch("memory", "--json", tmp_path).stdout)["processes"]
    for counts, process in zip(own, memory, strict=True):
        assert counts.pop("final").items() <= process["devices"][0]["final"].items()
    assert [{key: process[key] for key in own[0]} for process in job.check().json["processes"]] == own


@pytest.mark.standin
@pytest.mark.slow
def test_one_rank_that_records_is_named(tmp_path):
    result = record(tmp_path, python(HABITS, "--habit", "accuracy", "--only-rank", "1", ranks=2)).check()
    (finding,) = result.alarms
    assert finding["ranks"] == [1]
    assert finding["steps"][-1] >= 39
    assert "stalls the rest" in result.text


def test_two_causes_are_two_findings(tmp_path):
    result = record(tmp_path, [PROGRAMS / "loops", "two_loops"]).check()
    assert [(alarm["cause"], alarm["recordings"]) for alarm in result.alarms] == [("identical", 60), ("shape", 60)]


@pytest.mark.slow
def test_low_coverage_names_the_eager_line_and_compiling_it_helps(tmp_path):
    result = record(tmp_path / "faulty", python("compiled.py", "mostly_eager")).check()
    (note,) = result.json["findings"]
    assert (result.status, note["rule"], note["severity"]) == (PASS, COVERAGE, "note")
    assert note["eager_kernels_per_step"] >= 24 > note["graph_kernels_per_step"] > 0
    assert tagged_line(WORKLOADS / "compiled.py", "eager") in result.text
    assert record(tmp_path / "fixed", python("compiled.py", "mostly_eager", "--fixed")).check().json["findings"] == []
