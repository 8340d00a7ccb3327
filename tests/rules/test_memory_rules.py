"""The memory rules' faulty programs, their fixed twins, and healthy programs that look faulty, end to end."""

import pytest
from cases import EXPANDABLE, FAIL, HINTS, INCONCLUSIVE, PASS, Case, names_of, verify
from harness import PROGRAMS, graphwatch, record

GROWTH, POOLS, OOM = "memory-growth", "pool-growth", "out-of-memory"
HABITS = "memory_habits.py"
ASYNC = {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
MIB = 1 << 20


def eager(run, *expected, **more):
    return Case(run, *expected, options=["--allow-no-graphs"], **more)


def leak(run, *names, **more):
    return eager(run, FAIL, GROWTH, None, list(names), **more)


def dies(run, cause, *names, **more):
    return eager(run, FAIL, OOM, cause, list(names), job_status=1, **more)


def keeping(what, *expected, **more):
    return Case(f"leaks keeps_{what}", *expected, options=["--ignore", "unbounded-rerecord"], hint=HINTS[0], **more)


CASES = {
    "leak": leak("leak.py", "@predictions", "1.0 MiB a step", "detach().cpu()", steps=200),
    "leak-expandable": leak("leak.py", "@predictions", "1.0 MiB a step", env=EXPANDABLE),
    "leak-stream-ordered": leak("leak.py", "@predictions", "1.0 MiB a step", "held by history[*]", env=ASYNC),
    "leak-fixed": eager("leak.py --fixed", steps=200),
    "kept-graph": leak(f"{HABITS} kept_graph", "@activations", steps=60),
    "kept-graph-fixed": eager(f"{HABITS} kept_graph --fixed"),
    "concatenated": leak(f"{HABITS} concatenated", "@concatenated", steps=80),
    "static-input": leak(f"{HABITS} static_input", "@outputs", "1.0 MiB a step", steps=100),
    "now-and-then": leak(f"{HABITS} now_and_then", "@copy", steps=200),
    "window": eager(f"{HABITS} window"),
    "sawtooth": eager(f"{HABITS} sawtooth"),
    "cache": eager(f"{HABITS} cache"),
    "trickle": eager(f"{HABITS} trickle"),
    "deep-model": eager(f"{HABITS} deep_model"),
    "pools": Case("pools.py", PASS, POOLS, "excess", ["@capture", "11 pools", "graph_pool_handle"]),
    "pools-fixed": Case("pools.py --fixed"),
    "smallest-first": Case(f"{HABITS} smallest_first", PASS, POOLS, "excess", ["@pooled", "largest shape first"]),
    "smallest-first-fixed": Case(f"{HABITS} smallest_first --fixed"),
    "hoarded-graphs": Case(
        f"{HABITS} hoarded_graphs",
        FAIL,
        POOLS,
        "unbounded",
        ["@pooled", "delete each graph"],
        hint=HINTS[1],
        options=["--ignore", "unbounded-rerecord"],
    ),
    "hoarded-graphs-fixed": Case(
        f"{HABITS} hoarded_graphs --fixed", PASS, hint=HINTS[0], options=["--ignore", "unbounded-rerecord"]
    ),
    "out-of-memory": dies("out_of_memory.py", "leak", "@cache", "set_per_process_memory_fraction"),
    "fragmented": dies(f"{HABITS} fragmented", "fragmentation", "500 MiB is cached", "expandable_segments"),
    "fragmented-fixed": eager(f"{HABITS} fragmented", env=EXPANDABLE),
    "too-large": dies(f"{HABITS} too_large", "demand", "400 MiB in 10 blocks"),
    "batch-size-search": eager(f"{HABITS} batch_size_search", names=["ran out 3 times, and the program went on"]),
    "c-leak": leak("leaks plain", "@result", "2.0 MiB a step", "free these buffers", steps=50),
    "c-leak-fixed": eager("leaks plain_fixed", steps=50),
    "c-stream-ordered": leak("leaks stream_ordered", "@ordered", "1.0 MiB a step"),
    "c-streams": keeping("streams", PASS, GROWTH, "streams", ["@stream", "destroy it"]),
    "c-pinned": keeping("pinned", FAIL, GROWTH, "pinned", ["@staging", "1.0 MiB a step", "free these buffers"]),
    "c-keeps-nothing": keeping("nothing"),
    "c-start-up-only": eager("leaks start_up_only"),
}

# These fill the card, if only while a request is being refused, which would starve the tests beside them on a real one.
FILLING_CASES = {
    "c-asks-too-much": eager("leaks asks_too_much", names=["@greedy", "note[out-of-memory]"]),
    "c-until-full": dies("leaks until_full", "leak", "@hoard", "1.0 GiB a step"),
    "c-other-process": dies("leaks needs_a_gigabyte", "other-process", "share", env={"SIM_OTHER_MIB": "81000"}),
    "c-executables": dies(
        "leaks endless_executables", "executables", "full:  executables", env={"SIM_MEMORY_MIB": "340"}
    ),
    "c-kept-executables": keeping(
        "executables", FAIL, GROWTH, "executables", ["@executable", "delete each graph"], env={"SIM_MEMORY_MIB": "2048"}
    ),
    "emptied-cache": eager(f"{HABITS} emptied_cache", names=["the allocator recovered"]),
}


@pytest.mark.parametrize("name", names_of(CASES))
def test_case(name, tmp_path):
    verify(CASES[name], tmp_path)


@pytest.mark.standin
@pytest.mark.parametrize("name", names_of(FILLING_CASES))
def test_case_that_fills_the_card(name, tmp_path):
    verify(FILLING_CASES[name], tmp_path)


@pytest.mark.standin
def test_the_forecast_is_when_the_device_really_fills(tmp_path):
    (finding,) = record(tmp_path, [PROGRAMS / "leaks", "plain"], {"SIM_MEMORY_MIB": "2048"}).check().alarms
    job = record(tmp_path / "on", [PROGRAMS / "leaks", *40 * ["plain"]], {"SIM_MEMORY_MIB": "2048"}, status=1)
    assert finding["bytes_per_step"] == 2 * MIB
    assert 50 + finding["steps_until_full"] == pytest.approx(job.check().json["processes"][0]["steps"], abs=5)


def test_what_executables_hold_is_part_of_the_loops_finding(tmp_path):
    (finding,) = record(tmp_path, [PROGRAMS / "loops", "hoarded"]).check().alarms
    assert (finding["rule"], finding["executables_alive"]) == ("unbounded-rerecord", 400)
    assert finding["executable_device_bytes"] >= 2 * MIB and finding["executable_host_bytes"] > 0


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    """Holds 112 MiB at its peak, and grows by 2 MiB a step."""
    return record(tmp_path_factory.mktemp("leaking"), [PROGRAMS / "leaks", "plain"])


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        (["--max-memory", "112MiB"], None),
        (["--max-memory", "112 MB"], "peak"),
        (["--max-memory", "112", "MB"], "peak"),
        (["--max-memory", "0.11g"], None),
        (["--max-memory=111m"], "peak"),
        (["--max-growth", "2M"], None),
        (["--max-growth", "2,000,000"], "growth"),
    ],
)
def test_budgets(leaking, budget, cause):
    result = leaking.check("--allow-no-graphs", "--ignore", GROWTH, *budget)
    assert [(alarm["rule"], alarm["cause"]) for alarm in result.alarms] == ([("memory-budget", cause)] if cause else [])


def test_a_size_that_could_be_misread_is_refused(leaking):
    result = graphwatch("check", "--max-memory", "1,5GB", leaking.traces)
    assert result.returncode == 2 and "with a point and no comma" in result.stderr


def test_a_growth_budget_needs_steps(tmp_path):
    job = record(tmp_path, [PROGRAMS / "leaks", "start_up_only"])
    assert job.check("--allow-no-graphs", "--max-growth", "1M").status == INCONCLUSIVE
