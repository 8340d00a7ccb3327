"""Traces that are missing, foreign, cut off or damaged, read by the analyzer under the sanitizers."""

import json
import os
import random
import struct

import pytest
from crafted_traces import first_chunk_at, garbled, patched, unsealed
from harness import PROGRAMS, check, graphwatch, record, records, sanitized

CHUNK_SIZE = 256 << 10
VERSION_AT, SLOTS_AT, LAYOUT_AT = 8, 20, 72
READERS = [["check"], ["report"], ["graphs"], ["dump"], ["check", "--json"], ["graphs", "--json"]]
READERS += [["memory"], ["memory", "--json"], ["memory", "--at", "peak"]]


def recorded(tmp_path_factory, *scenarios):
    (trace,) = record(tmp_path_factory.mktemp("trace"), [PROGRAMS / "loops", *scenarios]).files
    return trace.read_bytes()


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return recorded(tmp_path_factory, "number", "structure", "moved")


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return recorded(tmp_path_factory, "captured_once")


@pytest.fixture(scope="module")
def long(tmp_path_factory):
    return recorded(tmp_path_factory, "long_run")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "job.gwt"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (None, "No such file"),
        (lambda _: b"", "empty"),
        (lambda _: b'{"traceEvents": []}' * 20, "not a graphwatch trace"),
        (lambda data: data[:30], "cut off inside its header"),
        (lambda data: patched(data, VERSION_AT, 7), "version 7, newer than version 3"),
        (lambda data: data[: LAYOUT_AT + 30], "cut off inside its header"),
        (lambda data: patched(data, LAYOUT_AT, 0), "header is damaged"),
        (lambda data: patched(data, 16, 3), "header is damaged"),
    ],
    ids=["missing", "empty", "foreign", "cut-in-header", "newer", "cut-in-layout", "bad-layout", "bad-header"],
)
def test_an_unreadable_trace_is_named_with_the_cause(spoil, cause, healthy, path):
    if spoil:
        path.write_bytes(spoil(healthy))
    for command in READERS:
        result = sanitized(*command, path)
        assert (result.returncode, result.stdout) == (2, "")
        assert str(path) in result.stderr and cause in result.stderr


def test_a_folder_without_traces_and_a_pipe_are_refused(tmp_path):
    assert "holds no .gwt traces" in sanitized("check", tmp_path).stderr
    os.mkfifo(tmp_path / "pipe.gwt")
    assert "not a regular file" in sanitized("check", tmp_path).stderr


def test_one_unreadable_trace_is_not_passed_over(healthy, tmp_path):
    (tmp_path / "good.gwt").write_bytes(healthy)
    (tmp_path / "notes.txt").write_text("not a trace, and not named like one")
    assert sanitized("check", tmp_path).returncode == 0
    (tmp_path / "bad.gwt").write_bytes(b"")
    assert sanitized("check", tmp_path).returncode == 2


def test_a_cut_trace_is_read_up_to_the_cut(healthy, path):
    path.write_bytes(healthy)
    whole = records(path)[1:]
    previous = 0
    for length in [*range(first_chunk_at(healthy), len(healthy), 97), len(healthy) - 1]:
        path.write_bytes(healthy[:length])
        result = sanitized("check", path)
        assert result.returncode == 3
        assert f"{path}: the trace is cut off" in result.stderr
        kept = [entry for entry in records(path)[1:] if entry["record"] != "gap"]
        assert kept == whole[: len(kept)] and len(kept) >= previous
        previous = len(kept)
    assert previous == len(whole) - 1


def test_a_loop_before_the_cut_is_still_an_error(faulty, path):
    path.write_bytes(faulty[: len(faulty) - 200])
    result = check(path)
    assert result.status == 1
    assert "cut off" in result.text


def test_a_cut_between_chunks_is_noticed(long, path):
    path.write_bytes(long[: 2 * CHUNK_SIZE])
    assert "cut off" in check(path).json["doubts"][0]


def test_a_damaged_chunk_costs_only_itself(long, path):
    path.write_bytes(patched(long, 2 * CHUNK_SIZE + 1000, 0xDEADBEEF))
    result = check(path)
    assert result.status == 3 and "fails its checksum" in result.text
    history = json.loads(graphwatch("graphs", "--json", path).stdout)["processes"][0]["history"]
    assert result.json["processes"][0]["launches"] == history[0]["replays"] == 3_000_000
    assert 0 < 3_000_000 - result.json["processes"][0]["steps"] < 1.1 * 3_000_000 * CHUNK_SIZE / len(long)


def test_chunks_are_read_by_sequence_so_slots_can_be_reused(long, path):
    slots = [long[at : at + CHUNK_SIZE] for at in range(0, len(long), CHUNK_SIZE)]
    slots[1], slots[5] = slots[5], slots[1]
    path.write_bytes(b"".join(slots))
    result = check(path)
    assert (result.status, result.json["processes"][0]["steps"]) == (0, 3_000_000)


def test_dropped_epochs_keep_the_totals(long, path):
    slots = [long[at : at + CHUNK_SIZE] for at in range(0, len(long), CHUNK_SIZE)]
    kept = slots[:1] + [slot for slot in slots[1:] if struct.unpack_from("<I", slot, 12)[0] != 1]
    assert len(kept) < len(slots)
    path.write_bytes(patched(b"".join(kept), SLOTS_AT, len(kept)))
    result = check(path)
    assert (result.status, result.alarms, result.json["processes"][0]["launches"]) == (3, [], 3_000_000)


@pytest.mark.slow
def test_garbled_records_never_crash_a_reader(faulty, path):
    generator = random.Random(5)
    statuses = set()
    for attempt in range(300):
        path.write_bytes(garbled(unsealed(faulty), generator))
        command = READERS[attempt % len(READERS)]
        result = sanitized(*command, path)
        statuses.add(result.returncode)
        assert "\x1b" not in result.stdout
        if "--json" in command:
            assert "processes" in json.loads(result.stdout)  # damage before any work on a GPU can leave it empty
    assert {0, 1} <= statuses <= {0, 1, 3}


@pytest.mark.slow
def test_a_tail_that_is_malformed_proves_no_error(tmp_path_factory, path):
    (trace,) = record(tmp_path_factory.mktemp("killed"), [PROGRAMS / "life", "work", "be_killed"], status=None).files
    killed, generator, noticed = trace.read_bytes(), random.Random(0), 0
    (length,) = struct.unpack_from("<I", killed, first_chunk_at(killed) + 16)
    end = first_chunk_at(killed) + 32 + length
    for _ in range(800):
        path.write_bytes(garbled(killed[:end], generator) + killed[end:])
        result = graphwatch("check", "--json", path)
        if "damaged" in result.stderr:
            noticed += 1
            assert (result.returncode, json.loads(result.stdout)["findings"]) == (3, [])
    assert noticed > 100


def test_no_record_of_a_malformed_tail_is_believed(faulty, path):
    assert faulty and path.write_bytes(unsealed(faulty)) and check(path).status == 1
    malformed = bytearray(unsealed(faulty))
    malformed[-12:] = b"\xff" * 12
    path.write_bytes(malformed)
    assert check(path).status == 3 and check(path).alarms == []
