"""`graphwatch ranks`, how communicators are matched, and summaries."""

import json
import random
import shutil
import struct
import subprocess

import pytest
from crafted_traces import SEALED, first_chunk_at
from harness import BUILD, DEVICE, PROGRAMS, TIMEOUT, check, graphwatch, python, records, sanitized
from ranks_harness import IMPATIENT, Ranks, run_to_end, without_parting
from shim_harness import run

START_TIME_AT = 24


def ranks(*arguments):
    result = graphwatch("ranks", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def expanded(sequence):
    return [call for block in sequence["blocks"] for _ in range(block["times"]) for call in block["calls"]]


def membership(communicator):
    return [member["rank"] for member in communicator["members"]]


def test_replays_are_expanded_into_their_collectives(tmp_path):
    (world,) = ranks(run_to_end(tmp_path, "odd_size fixed", 2))["communicators"]
    for member in world["members"]:
        calls = [(call["call"], call["count"], call["replayed"]) for call in expanded(member["sequences"][0])]
        assert calls == [("ncclAllGather", 1024, True), ("ncclAllReduce", 1024, True), ("ncclBroadcast", 8, False)] * 40
        assert member["by_kind"]["ncclAllGather"] == {"calls": 40, "replayed": 40, "bytes": 40 * 4096}
    text = graphwatch("ranks", tmp_path).stdout
    assert "ranks 0-1: 120 collectives" in text and "40 x ncclAllGather of 1,024 fp32 (4.0 KiB)" in text
    assert membership(ranks("--rank", 1, tmp_path)["communicators"][0]) == [1]
    assert graphwatch("ranks", "--rank", 2, tmp_path).returncode == 2


def test_split_and_shrunk_communicators_are_matched(tmp_path):
    found = ranks(run_to_end(tmp_path, "families", 4))["communicators"]
    assert sorted(map(membership, found)) == [[0], [0, 1, 2], [0, 1, 2, 3], [2, 0], [3, 1]]
    assert all(communicator["even"] and communicator["size"] == len(communicator["members"]) for communicator in found)
    by_members = {tuple(membership(communicator)): communicator["members"][0] for communicator in found}
    assert [by_members[half]["by_kind"]["ncclAllReduce"]["calls"] for half in [(2, 0), (3, 1)]] == [1, 2]
    assert (by_members[2, 0]["registered_bytes"], by_members[2, 0]["deregistrations"]) == (1 << 20, 1)
    assert by_members[0, 1, 2, 3]["registered_windows"] == 1
    assert check("--allow-no-graphs", tmp_path).status == 0


def test_communicators_that_do_not_block(tmp_path):
    world, child = ranks(run_to_end(tmp_path, "polled", 2))["communicators"]
    assert (membership(world), membership(child)) == ([0, 1], [1, 0])
    assert [member["closed_by"] for member in child["members"]] == ["ncclCommFinalize"] * 2
    assert check("--allow-no-graphs", tmp_path).status == 0


def test_calls_that_were_found_by_dlsym(tmp_path):
    (world,) = ranks(run_to_end(tmp_path, "by_dlsym", 2))["communicators"]
    assert [member["by_kind"]["ncclAllReduce"]["bytes"] for member in world["members"]] == [5, 5]


@pytest.mark.standin
def test_one_process_with_several_devices(tmp_path):
    run(tmp_path, "host", PROGRAMS / "libcollectives.so", "drive_three_devices")
    (alarm,) = check(tmp_path).alarms
    assert alarm["message"] == "collective 2 of rank 1 differs in size from that of 2 other ranks"


@pytest.mark.standin
def test_nccl_that_is_linked_statically_is_said_to_be_unseen(tmp_path):
    result = check(run_to_end(tmp_path, "odd_size fixed", 2, program="ranks_static"))
    assert "ranks 0-1: NCCL's kernels ran" in result.text and "linked statically" in result.text
    assert "linked statically" in graphwatch("ranks", tmp_path).stdout


def test_a_missing_rank_is_said_and_is_no_stall(tmp_path):
    (lost,) = run_to_end(tmp_path, "odd_size fixed", 3).glob("rank1-*")
    lost.unlink()
    result = check(tmp_path)
    assert (result.status, result.alarms, result.json["doubts"]) == (3, [], ["there is no trace of rank 1"])
    assert "ranks 0, 2, of 3" in graphwatch("ranks", tmp_path).stdout


def test_a_cut_off_trace_is_no_stall(tmp_path):
    (cut,) = run_to_end(tmp_path, "odd_size fixed", 3).glob("rank1-*")
    cut.write_bytes(cut.read_bytes()[:-400])
    result = check("--stall-after", "1ms", tmp_path)
    assert (result.status, result.alarms) == (3, []) and "cannot be compared" in result.text


@pytest.mark.standin
def test_a_restarted_rank_is_said(tmp_path):
    with Ranks(tmp_path, "endless", 2, SIM_NCCL_ALONE=1) as job:
        assert all(process.stdout.readline() for process in job.processes)
        job.processes[1].kill()
        job.processes[1].wait()
        job.processes.append(job.start(1))
        assert job.processes[-1].stdout.readline()
    result = check(tmp_path)
    assert len(result.json["processes"]) == 3 and "rank 1 was restarted" in result.text and not result.alarms


def move_to_host(trace, host, clock_error):
    """Gives the trace another host's name and clock. Its one chunk is marked as unsealed, to spare the checksum."""
    (own,) = (row["value"].encode() for row in records(trace, "property") if row["key"] == "host")
    data = bytearray(trace.read_bytes())
    name = bytes([len(own)]) + own
    data[data.index(name) + 1] = ord(host)
    data[first_chunk_at(data) + 4] &= ~SEALED
    struct.pack_into("Q", data, START_TIME_AT, struct.unpack_from("Q", data, START_TIME_AT)[0] + clock_error * 10**6)
    trace.write_bytes(data)


@pytest.mark.slow
def test_clocks_of_hosts_need_not_agree(tmp_path):
    with Ranks(tmp_path, "killed", 3) as job:
        job.wait_until(lambda text: "collective-stall" in text, "--stall-after", "3s")
    for rank, clock_error in enumerate([-3600, 0, 3600]):
        move_to_host(next(tmp_path.glob(f"rank{rank}-*")), "XYZ"[rank], clock_error)
    result = check(*IMPATIENT, tmp_path)
    assert len({process["host"] for process in result.json["processes"]}) == 3 and len(result.json["runs"]) == 1
    assert [alarm["cause"] for alarm in result.alarms] == ["died"] and "rank 2 died first" in result.text


# ---- Summaries


def summarize_by_node(traces, *options):
    """Each rank plays a node."""
    summaries = traces.parent / "summaries"
    for trace in traces.glob("*.gwt"):
        assert graphwatch("summarize", *options, "-o", summaries, trace).returncode == 0
    return summaries


def assert_same_output(traces, summaries, *options):
    for command in [["check", *options], ["report", "--json", *options], ["ranks"], ["ranks", "--json"]]:
        whole, merged = graphwatch(*command, traces), graphwatch(*command, summaries)
        assert (merged.returncode, without_parting(merged.stdout)) == (whole.returncode, without_parting(whole.stdout))


@pytest.mark.parametrize("scenario", ["odd_replay", "sleeper", "extra_send", "keeps_executable", "never_joins"])
@pytest.mark.slow
def test_summaries_of_a_hang_give_the_same_output(scenario, tmp_path):
    traces = tmp_path / "traces"
    with Ranks(traces, scenario, 3) as job:
        job.wait_until(lambda text: "error[" in text, *IMPATIENT)
    assert check(*IMPATIENT, traces).alarms
    assert_same_output(traces, summarize_by_node(traces), *IMPATIENT)


@pytest.mark.standin
@pytest.mark.parametrize(
    ("programs", "options"),
    [
        (["loops identical", "loops identical", "leaks plain"], []),
        (["loops identical", "leaks plain", "leaks plain"], ["--max-recordings", 3, "--max-memory", "5MiB"]),
        (["stale kernel_argument", "captures unjoined", "stale kernel_argument"], []),
    ],
)
def test_findings_of_nodes_are_folded_as_those_of_ranks(programs, options, tmp_path):
    traces = tmp_path / "traces"
    for rank, program in enumerate(programs):
        run(traces, *program.split(), status=None, RANK=rank, WORLD_SIZE=len(programs))
    assert max(len(alarm["ranks"]) for alarm in check(*options, traces).alarms) > 1
    summaries = summarize_by_node(traces, *options)
    assert_same_output(traces, summaries, *options)
    assert_same_output(traces, summaries)


@pytest.fixture(scope="module")
def hoarding(tmp_path_factory):
    traces = run_to_end(tmp_path_factory.mktemp("hoarding") / "traces", "hoarder", 4)
    return traces, summarize_by_node(traces)


@pytest.mark.standin
@pytest.mark.slow
def test_the_launcher_runs_summarize_on_each_node(hoarding, tmp_path):
    traces, _ = hoarding
    for trace in traces.glob("*.gwt"):
        (node := tmp_path / f"node{int(trace.name[4]) // 2}").mkdir(exist_ok=True)
        shutil.copy(trace, node)
    torchrun = python("", ranks=2)[:-1]
    script = f'"{BUILD}/graphwatch" summarize -o merged node$RANK'
    subprocess.run([*DEVICE, *torchrun, "--no-python", "sh", "-c", script], cwd=tmp_path, check=True, timeout=TIMEOUT)
    assert len(list((tmp_path / "merged").iterdir())) == 2
    assert check(tmp_path / "merged").text == check(traces).text and "rank-imbalance" in check(traces).text


def test_traces_and_summaries_of_them_count_once(hoarding):
    traces, summaries = hoarding
    assert check(traces, summaries).json == check(traces).json
    assert len(check(next(traces.glob("rank0-*")), summaries).json["processes"]) == 4


def test_what_a_summary_cannot_answer_is_refused(hoarding, tmp_path):
    _, summaries = hoarding
    for command, words in [
        (["memory"], "only check, report and ranks read summaries"),
        (["check", "--max-memory", "1GiB"], "give graphwatch summarize the same --max-memory"),
    ]:
        result = graphwatch(*command, summaries)
        assert result.returncode == 2 and words in result.stderr
    assert graphwatch("report", "--html", tmp_path / "page.html", summaries).returncode == 0
    whole = next(summaries.iterdir()).read_text()
    newer = whole.replace('"version":2', '"version":3')
    for text, words in [("", "empty"), (whole[:99], "not JSON"), ("{}", "not a graphwatch"), (newer, "newer")]:
        (tmp_path / "bad.gws").write_text(text)
        result = graphwatch("check", tmp_path / "bad.gws")
        assert result.returncode == 2 and "bad.gws" in result.stderr and words in result.stderr


def leaves(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(value, dict | list) and key != "properties":
            yield from leaves(value)


@pytest.mark.slow
def test_garbled_summaries_never_crash_a_reader(hoarding, tmp_path):
    generator = random.Random(3)
    first, *others = sorted(hoarding[1].iterdir())
    statuses = set()
    for attempt in range(90):
        document = json.loads(first.read_text())
        for node, key in generator.sample(list(leaves(document)), 4):
            node[key] = generator.choice([None, -1, 0, 1, 7, 2**40, "", "\x1b[2J", "pppp", [], [{}], {}])
        (tmp_path / "bad.gws").write_text(json.dumps(document))
        command = [["report", "--stall-after", "1ms"], ["ranks"], ["ranks", "--json"]][attempt % 3]
        result = sanitized(*command, tmp_path, *others)
        assert "\x1b" not in result.stdout + result.stderr
        statuses.add(result.returncode)
    assert statuses == {0, 2}
