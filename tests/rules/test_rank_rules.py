"""The rules on NCCL, each with a faulty job and its fixed twin. Hangs are read as they hang, and again once killed."""

import re
from dataclasses import dataclass, field

import pytest
from cases import EXPANDABLE, FAIL, INCONCLUSIVE, LINES_PER_FINDING, PASS, marked
from harness import ON_GPU, WORKLOADS, check, graphwatch, source_of, tagged_line
from ranks_harness import IMPATIENT, Ranks, run_to_end

MISMATCH, STALL, OUTLIVES = "collective-mismatch", "collective-stall", "graph-outlives-communicator"
SPLIT, IMBALANCE = "split-collective-buffer", "rank-imbalance"
OLD_NCCL = {"SIM_NCCL_VERSION": 22703}


@dataclass
class Fault:
    rule: str
    cause: str | None
    names: list[str] = field(default_factory=list)
    size: int = 3
    guilty: int | None = None

    def is_named_in(self, text, run):
        program = run.split()[0]
        source = WORKLOADS / program if program.endswith(".py") else source_of("ranks.c")
        spelled = (tagged_line(source, name[1:]) if name.startswith("@") else name for name in self.names)
        return f"[{self.rule}]" in text and all(re.search(re.escape(name) + r"(?!\d)", text) for name in spelled)

    def verify(self, result, run, status):
        assert [(alarm["rule"], alarm["cause"]) for alarm in result.alarms] == [(self.rule, self.cause)], result.text
        assert self.is_named_in(result.text, run) and result.status == status, result.text
        assert self.guilty in (None, result.alarms[0].get("guilty_rank")), result.text
        assert len(result.text.splitlines()) <= LINES_PER_FINDING


# Step 27's broadcast is the 81st collective, since each replay holds two.
HANGS = {
    "odd_size": Fault(MISMATCH, "size", ["collective 81 of rank 2", "@size", "@broadcast", "6 int32"], 3, 2),
    "odd_type": Fault(MISMATCH, "type", ["collective 81 of rank 2", "@type", "8 fp32", "8 int32"], 3, 2),
    "odd_width": Fault(MISMATCH, "type", ["collective 81 of rank 2", "@width", "32 int8 (32 B)", "8 int32"], 3, 2),
    "odd_root": Fault(MISMATCH, "root", ["collective 81 of rank 2", "@root", "root 1", "root 0"], 3, 2),
    "odd_operation": Fault(MISMATCH, "operation", ["collective 1 of rank 0", "@op", "max"], 3, 0),
    "odd_replay": Fault(MISMATCH, "size", ["collective 53 of rank 2", "@gather", "in a replay", "512 fp32"], 3, 2),
    "odd_child": Fault(MISMATCH, "size", ["collective 53 of rank 2", "@gather", "in a replay", "512 fp32"], 3, 2),
    "odd_kind": Fault(MISMATCH, "kind", ["collective 81 of rank 2", "@gather", "@broadcast"], 3, 2),
    "short_send": Fault(MISMATCH, "size", ["send 27 to rank 1", "@send", "@receive"]),
    "extra_send": Fault(MISMATCH, "unmatched", ["rank 0's send 41 to rank 1 has no receive", "@send"], 2),
    "both_send_first": Fault(MISMATCH, "unmatched", ["has no receive", "@send"], 2),
    "sleeper": Fault(STALL, "absent", ["rank 2 never got to collective 81", "@broadcast", "@wait", "@replay"], 3, 2),
    "quitter": Fault(STALL, "left", ["rank 2 never got to collective 81", "exited with status 0"], 3, 2),
    "killed": Fault(STALL, "died", ["rank 2 never got to collective 81", "rank 2 alone died"], 3, 2),
    "never_joins": Fault(STALL, "absent", ["rank 2 never got to the creation", "where 2 ranks waited", "@join"], 3, 2),
    "crossed": Fault(STALL, "deadlock", ["collective 2", "@reduce", "waiting for rank 0"], 2),
    "keeps_executable": Fault(OUTLIVES, None, ["ranks 0-1", "ncclCommDestroy", "@close", "@captured"], 2),
    "keeps_graph_and_aborts": Fault(OUTLIVES, None, ["ranks 0-1", "ncclCommAbort", "@close", "@captured"], 2),
    "keeps_executable_and_polls": Fault(OUTLIVES, None, ["ranks 0-1", "ncclCommFinalize", "@close", "@captured"], 2),
    "distributed.py uneven": Fault(STALL, "left", ["rank 1 never got to", "@backward"], 2, 1),
    "distributed.py lone_evaluation": Fault(MISMATCH, "kind", ["@evaluated", "call model.module"], 2),
    "distributed.py caught_shortage": Fault(MISMATCH, "size", ["rank 1 caught an out-of-memory error in step 11"], 2),
    "distributed.py kept_graph": Fault(OUTLIVES, None, ["ranks 0-1", "@captured", "@destroy", "del graph"], 2),
}
# The stand-in's ranks meet in the order of their hosts' calls, so only a real device deadlocks in the first. Real NCCL
# does not wait in the second if the ranks have never met before, but fails.
if ON_GPU:
    HANGS["crossed_on_device"] = Fault(STALL, "deadlock", ["opposite order", "@reduce", "@wait"], 2)
    del HANGS["both_send_first"]


def assert_quiet(traces, *options):
    result = check("--allow-no-graphs", *options, traces)
    assert (result.status, result.alarms, result.json["notices"]) == (PASS, [], []), result.text
    return result


@pytest.mark.parametrize("run", [marked(run, run) for run in HANGS])
def test_hang(run, tmp_path):
    fault = HANGS[run]
    with Ranks(tmp_path, run, fault.size) as ranks:
        ranks.wait_until(lambda text: fault.is_named_in(text, run), *IMPATIENT)
        fault.verify(check(*IMPATIENT, tmp_path), run, FAIL)
    fault.names = [name.replace("alone died", "died first") for name in fault.names]
    fault.verify(check(*IMPATIENT, tmp_path), run, FAIL)


@pytest.mark.parametrize("run", [marked(run, run) for run in (*HANGS, "crasher")])
def test_fixed_twin(run, tmp_path):
    assert_quiet(run_to_end(tmp_path, f"{run} fixed", HANGS[run].size if run in HANGS else 3))


@pytest.mark.slow
def test_a_short_wait_is_no_stall(tmp_path):
    with Ranks(tmp_path, "sleeper", 3) as ranks:
        ranks.wait_until(lambda text: "collective 81" in text, *IMPATIENT)
        result = check("--stall-after", "1h", tmp_path)
    assert (result.status, result.alarms) == (INCONCLUSIVE, []) and "still running" in result.text


@pytest.mark.standin  # a real host runs only so far ahead
def test_ranks_killed_some_calls_apart_are_no_fault(tmp_path):
    with Ranks(tmp_path, "endless", 4) as ranks:
        assert all(process.stdout.readline() for process in ranks.processes)
    result = check(tmp_path)
    assert len({process["collectives"] for process in result.json["processes"]}) > 1
    assert (result.status, result.alarms) == (INCONCLUSIVE, []), result.text
    assert "not all ranks got to collective" in graphwatch("ranks", tmp_path).stdout


def test_the_first_rank_to_die_is_named(tmp_path):
    with Ranks(tmp_path, "crasher", 4) as ranks:
        assert [process.wait(60) for process in reversed(ranks.processes)] == [3, 1, 1, 1]
    result = check("--stall-after", "1h", tmp_path)
    assert (result.status, result.alarms) == (INCONCLUSIVE, [])
    assert result.json["doubts"][0].startswith("rank 3 died first: it exited with status 3, after ncclAllReduce at")
    assert result.json["doubts"][0].endswith("ranks 0-2 followed") and "a peer had gone" in result.text


@pytest.mark.parametrize("layout", ["ddp", "fsdp", "mesh", "pipeline"])
@pytest.mark.slow
def test_healthy_layouts_on_four_ranks(layout, tmp_path):
    result = assert_quiet(run_to_end(tmp_path, f"distributed.py {layout}", 4))
    assert all(process["collectives"] >= 20 for process in result.json["processes"])
    sizes = re.findall(r"^communicator \d+ \((.*?)\)", graphwatch("ranks", tmp_path).stdout, re.MULTILINE)
    assert layout != "mesh" or {"ranks 0-1", "ranks 2-3", "ranks 0, 2", "ranks 1, 3"} <= set(sizes)


@pytest.mark.standin
@pytest.mark.parametrize(
    ("run", "variables", "severity"),
    [
        ("pieces", {"SIM_NCCL_VERSION": 22707}, "warning"),
        ("pieces", {"SIM_NCCL_VERSION": 22803}, None),
        ("pieces", {"SIM_NCCL_VERSION": 22902}, "note"),
        ("pieces", OLD_NCCL | {"NCCL_GRAPH_REGISTER": 0}, None),
        ("pieces fixed", OLD_NCCL, None),
    ],
)
def test_split_buffer(run, variables, severity, tmp_path):
    result = check(run_to_end(tmp_path, run, 2, **variables))
    assert [(found["rule"], found["severity"]) for found in result.json["findings"]] == [(SPLIT, severity)] * bool(
        severity
    )
    names = ["4.0 MiB that spans 2 mappings", "@gather", "@pieces", "NCCL_GRAPH_REGISTER=0"]
    assert result.status == PASS and (not severity or Fault(SPLIT, None, names).is_named_in(result.text, run))


@pytest.mark.standin
def test_split_buffer_is_the_first_suspect_of_a_fault(tmp_path):
    with Ranks(tmp_path, "pieces_then_fault", 2, **OLD_NCCL) as ranks:
        assert ranks.wait() == [1, 1]
    result = check(tmp_path)
    assert [alarm["rule"] for alarm in result.alarms] == ["device-fault", SPLIT]
    assert "leads: 1. a replayed ncclAllGather has a buffer that spans 2 mappings" in result.text


@pytest.mark.standin
@pytest.mark.slow
def test_simple_fsdp_with_expandable_segments_on_old_nccl(tmp_path):
    run = "simple_fsdp.py"
    result = check(run_to_end(tmp_path, run, 2, **OLD_NCCL, **EXPANDABLE))
    Fault(SPLIT, None, ["ncclAllGather", "64.0 MiB", "@call", "NCCL 2.27.3"]).verify(result, run, PASS)


IMBALANCES = {
    "hoarder": Fault(IMBALANCE, "memory", ["rank 1 holds", "among 4 ranks"]),
    "recorder": Fault(IMBALANCE, "recordings", ["rank 1 made 21 recordings, and its peers 3"]),
    "straggler": Fault(IMBALANCE, "time", ["rank 1 keeps its peers waiting"]),
}


@pytest.mark.standin  # ranks that share a GPU take turns on it, and all of them wait
@pytest.mark.parametrize("run", IMBALANCES)
@pytest.mark.slow
def test_imbalance(run, tmp_path):
    IMBALANCES[run].verify(check(run_to_end(tmp_path / "faulty", run, 4)), run, PASS)
    first_row = graphwatch("ranks", tmp_path / "faulty").stdout.splitlines()[1].split()
    assert first_row[:2] + first_row[-1:] == ["rank", "1", IMBALANCES[run].cause]
    assert_quiet(run_to_end(tmp_path / "fixed", f"{run} fixed", 4))


def test_stages_of_a_pipeline_are_no_peers(tmp_path):
    assert_quiet(run_to_end(tmp_path, "extra_send fixed", 5))


@pytest.mark.standin
def test_a_collectives_buffer_in_a_child_graph_goes_stale(tmp_path):
    result = check(run_to_end(tmp_path / "faulty", "frees_buffer_of_child", 1))
    assert [alarm["rule"] for alarm in result.alarms] == ["stale-address"], result.text
    assert tagged_line(source_of("ranks.c"), "freed") in result.text and "a buffer of nccl" in result.text
    assert_quiet(run_to_end(tmp_path / "fixed", "frees_buffer_of_child fixed", 1))
