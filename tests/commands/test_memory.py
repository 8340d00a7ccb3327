"""The memory timeline against PyTorch's own figures and a plain model, and the commands that show it."""

import json
import pickle
import subprocess

import pytest
from cases import EXPANDABLE
from harness import DEVICE, PROGRAMS, WORKLOADS, graphwatch, python, record, records, source_of, tagged_line

MIB = 1 << 20
HABITS = "memory_habits.py"
VIEW = """
import pickle, sys
from torch.cuda import _memory_viz as viewer
with open(sys.argv[1], "rb") as file:
    snapshot = pickle.load(file)
assert "total_reserved" in viewer.segsum(snapshot) and "cudaMalloc" in viewer.trace(snapshot)
assert "<html" in viewer.trace_plot(snapshot) and "<html" in viewer.segment_plot(snapshot)
"""


def devices(traces, *arguments):
    result = graphwatch("memory", "--json", *arguments, traces)
    assert result.returncode == 0, result.stderr
    (process,) = json.loads(result.stdout)["processes"]
    return process["devices"]


def total_of(parts):
    return sum(sum(part.values()) if isinstance(part, dict) else part for part in parts.values())


def layout(snapshot):
    return sorted(
        (
            segment["address"],
            segment["total_size"],
            segment["segment_type"],
            tuple(segment["segment_pool_id"]) != (0, 0),
            [(block["address"], block["size"]) for block in segment["blocks"] if block["state"] == "active_allocated"],
        )
        for segment in snapshot["segments"]
    )


@pytest.mark.parametrize(
    ("program", "env"),
    [("eager", {}), ("compiled", {}), ("emptied", {}), ("compiled", EXPANDABLE), ("emptied", EXPANDABLE)],
    ids=["eager", "trees", "empty-cache", "trees-expandable", "empty-cache-expandable"],
)
@pytest.mark.slow
def test_figures_and_snapshot_equal_pytorchs_own(program, env, tmp_path):
    job = record(tmp_path, python(HABITS, program, "--stats", tmp_path / "own.pickle"), env, fresh=True)
    own = pickle.loads((tmp_path / "own.pickle").read_bytes())
    (process,), (device,) = job.check().json["processes"], devices(tmp_path)
    for figure in ("allocated_bytes", "reserved_bytes"):
        assert process[f"peak_{figure}"] == own["stats"][f"{figure}.all.peak"]
        assert device["final"][figure] == own["stats"][f"{figure}.all.current"]

    exported = tmp_path / "exported.pickle"
    assert graphwatch("export", "--torch-snapshot", "-o", exported, tmp_path).returncode == 0
    snapshot = pickle.loads(exported.read_bytes())
    assert layout(snapshot) == layout(own["snapshot"])
    allocations = [event for event in snapshot["device_traces"][0] if event["action"] == "alloc"]
    assert len(allocations) == own["stats"]["allocation.all.allocated"]
    assert allocations[0]["frames"][-1]["filename"] == str(WORKLOADS / HABITS)
    if program == "eager":
        subprocess.run([*DEVICE, "python", "-c", VIEW, exported], check=True)


@pytest.mark.parametrize(("options", "env"), [(["--mem-pool"], {}), ([], EXPANDABLE)], ids=["mem-pool", "expandable"])
@pytest.mark.slow
def test_every_step_of_a_random_history_of_tensors(options, env, tmp_path):
    job = record(tmp_path, python(HABITS, "random_history", *options), env)
    steps = [json.loads(line) for line in job.stdout.splitlines()]
    assert len(steps) == 25
    for step, own in enumerate(steps, 1):
        at = devices(tmp_path, "--at", step)[0]["at"]
        assert sum(site["blocks"] for site in at["sites"] if site["function"] == "block") == own.pop("tensors")
        assert own.items() <= at.items()
        assert at["free_bytes"] == at["parts"]["cached"] >= at["largest_free_block_bytes"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.slow
def test_every_step_of_a_random_history_of_driver_calls(seed, tmp_path):
    job = record(tmp_path, python("driver_history.py", seed))
    addresses = [entry["address"] for entry in job.records("allocate")]
    assert len(set(addresses)) < len(addresses)
    for step, line in enumerate(job.stdout.splitlines(), 1):
        found = [device["at"] for device in devices(tmp_path, "--at", step)]
        held = [{"own": sum(at["parts"]["libraries"].values()), "pinned": at["pinned_host_bytes"]} for at in found]
        assert held == json.loads(line)
    assert step == 20


@pytest.mark.standin
@pytest.mark.slow
def test_the_parts_add_up_to_the_drivers_figure(tmp_path):
    job = record(tmp_path, python("logged_losses.py", "--steps", 12, ranks=2))
    (device,) = devices(tmp_path, "--rank", 0)
    points = device["by_step"]["points"] + device["by_time"]["points"]
    assert all(total_of(point["parts"]) == point["used_bytes"] for point in points)
    parts = device["peak"]["parts"]
    assert all(parts[name] for name in ("tensors", "cached", "graph_pools", "executables", "nccl", "rest"))
    assert parts["libraries"]["libcublas"]
    # On the stand-in nothing but the context is unaccounted for, so the rest shows any byte that is counted wrongly.
    assert len({point["parts"]["rest"] for point in points if point["parts"]["rest"]}) == 1
    assert device["peak"]["used_bytes"] in {sample["used"] for sample in records(job.files[0], "device_memory")}
    assert device["shared"] is None


def test_imported_memory_counts_for_its_exporter_alone(tmp_path):
    processes = record(tmp_path, [PROGRAMS / "sharing"]).check().json["processes"]
    assert [process["peak_allocated_bytes"] for process in processes] == [(4 + 6 + 8) * MIB, 4 * MIB]


def test_memory_that_is_mapped_three_times_counts_once(tmp_path):
    record(tmp_path, [PROGRAMS / "allocations", "set_up", "retained"])
    assert devices(tmp_path)[0]["final"]["parts"]["libraries"] == {"allocations": (4 + 2) * MIB}


@pytest.mark.parametrize("how", ["captured_nodes", "built_nodes"])
def test_allocation_nodes_count_under_graph_pools(how, tmp_path):
    record(tmp_path, [PROGRAMS / "allocations", "set_up", how])
    assert devices(tmp_path)[0]["peak"]["parts"]["graph_pools"] >= (3 + 5) * MIB


def test_managed_and_pinned_memory_are_listed_apart(tmp_path):
    record(tmp_path, [PROGRAMS / "allocations", "set_up", "simple"])
    peak = devices(tmp_path)[0]["peak"]
    assert (peak["managed_bytes"], peak["pinned_host_bytes"]) == (1003, 1004 + 1005)
    assert peak["parts"]["libraries"] == {"allocations": 4 * MIB + 1001 + 3 * 512}


@pytest.mark.standin
def test_memory_from_nccls_allocator_counts_under_nccl(tmp_path):
    job = record(tmp_path, [PROGRAMS / "host", PROGRAMS / "libcollectives.so", "use_allocator"])
    assert devices(tmp_path)[0]["peak"]["parts"]["nccl"] == job.records("allocate")[-1]["size"]


@pytest.mark.slow
def test_each_pool_is_listed_with_the_recordings_that_grew_it(tmp_path):
    record(tmp_path / "own", python("pools.py"))
    pools = devices(tmp_path / "own")[0]["pools"]
    assert [[growth["recording"] for growth in pool["growth"]] for pool in pools] == [[n] for n in range(1, 12)]
    assert pools[0]["peak_bytes"] == 2 * 64 * MIB + 2 * MIB
    assert tagged_line(WORKLOADS / "pools.py", "capture") in graphwatch("memory", tmp_path / "own").stdout


@pytest.fixture(scope="module")
def leaking(tmp_path_factory):
    return record(tmp_path_factory.mktemp("leaking"), [PROGRAMS / "leaks", "plain"]).traces


@pytest.mark.standin
def test_the_chart_rises_with_a_leak(leaking):
    text = graphwatch("memory", leaking).stdout
    widths = [line.split("|")[1].count("L") for line in text.splitlines() if "|" in line]
    assert len(widths) == 12 and widths == sorted(widths) and widths[0] < 10 and widths[-1] > 60
    assert "step 50" in text and "L leaks" in text and "grows by 2.0 MiB a step" in text
    assert " 0 s " in graphwatch("memory", "--by", "time", leaking).stdout


def test_at_lists_what_is_alive_by_site(leaking):
    result = tagged_line(source_of("leaks.c"), "result")
    for moment, blocks in [("10", 10), ("step 20", 20), ("peak", 50), ("end", 50)]:
        site = devices(leaking, "--at", moment)[0]["at"]["sites"][0]
        assert (f"leaks.c:{site['line']}", site["blocks"], site["bytes"]) == (result, blocks, blocks * 2 * MIB)
    assert f"{result}  REQUIRE(cuMemAlloc(&result" in graphwatch("memory", "--at", "peak", leaking).stdout
    peak = devices(leaking)[0]["peak"]
    at_that_time = devices(leaking, "--at", f"{peak['time_microseconds']}us")[0]["at"]
    assert at_that_time["sites"][0]["blocks"] == 50


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["memory", "--at", "90"], "has 50 steps. A time needs a unit"),
        (["memory", "--at", "2h"], "lasts"),
        (["memory", "--at", "noon"], "--at takes a step"),
        (["export"], "needs a format"),
        (["export", "--torch-snapshot"], "did not use PyTorch's caching allocator"),
        (["export", "--torch-snapshot", "-o", "job.gwt"], "over a trace"),
    ],
)
def test_what_cannot_be_shown_is_explained(leaking, arguments, message, tmp_path):
    result = graphwatch(*arguments, leaking, cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_ranks_that_share_a_card_are_told(tmp_path):
    program = f"{PROGRAMS / 'loops'} long_run" if DEVICE else f"{PROGRAMS / 'leaks'} plain"
    record(tmp_path, ["sh", "-c", f"RANK=0 {program} & RANK=1 {program}; wait"])
    assert "shared with rank 1" in graphwatch("memory", "--rank", 0, tmp_path).stdout
