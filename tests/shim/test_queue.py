"""Tensor events and graph launches wait in a queue. None may be lost, repeated or reordered for it."""

import random
import signal
import struct
import subprocess

import pytest
from crafted_traces import LAYOUTS, QUEUE_LENGTH, QUEUED_EVENT, Crafted, with_queue
from harness import PROGRAMS, TIMEOUT, Job, graphwatch, records
from shim_harness import Trace, environment, run

BLOCK, THREADS, TURNS, FEW = 512, 8, 5000, 5
KILLED = -signal.SIGKILL
TENSOR_EVENTS = ("tensor_alloc", "tensor_free")


def numbers_by_device(trace):
    """The number that the program gave each tensor event, in the trace's order."""
    numbers = {}
    for event in trace.of(*TENSOR_EVENTS):
        device, offset = divmod(int(event["address"], 16), 1 << 40)
        assert trace.sites[event["site"]]["device"] == device - 1
        numbers.setdefault(device - 1, []).append(2 * offset // BLOCK + (event["record"] == "tensor_free"))
    return numbers


def events_of(job):
    """What happened, without the ids and addresses that differ from run to run."""
    trace, told = Trace(job), []
    for event in trace.of("launch", *TENSOR_EVENTS):
        what = trace.sites[event["site"]] if "site" in event else event
        places = [(frame["module"], frame["offset"]) for frame in trace.stack(what["stack"])]
        assert places
        told.append((event["record"], what.get("recording"), what.get("size"), what.get("device"), places))
    return told


@pytest.fixture(scope="module")
def all_events(tmp_path_factory):
    told = events_of(run(tmp_path_factory.mktemp("whole"), "queueing", "start", "a_few_steps"))
    assert len(told) == 1 + 3 * FEW
    return told


def test_a_kill_loses_nothing_that_was_queued(tmp_path, all_events):
    job = run(tmp_path, "queueing", "start", "a_few_steps", "die", status=KILLED)
    assert events_of(job) == all_events
    (process,) = job.check().json["processes"]
    assert (process["launches"], process["peak_allocated_bytes"]) == (1 + FEW, (FEW + 1) * BLOCK)


def test_a_running_process_shows_what_is_queued(tmp_path, all_events):
    command = [PROGRAMS / "queueing", "start", "a_few_steps", "wait_for_input"]
    with subprocess.Popen(command, env=environment(tmp_path), stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        assert job.stdout.readline() == b"waiting\n"
        told = events_of(Job(0, "", "", tmp_path))
        job.communicate(timeout=TIMEOUT)
    assert told == all_events


def test_threads_that_share_an_allocator_keep_its_order(tmp_path):
    trace = Trace(run(tmp_path, "queueing", "start", "share_an_allocator"))
    assert numbers_by_device(trace) == {0: list(range(TURNS))}
    assert len(trace.of("launch")) == trace.of("epoch_end")[-1]["launches"] == 1 + TURNS


@pytest.mark.parametrize("before", [[], ["be_interrupted"]], ids=["left_alone", "interrupted"])
def test_each_of_many_threads_keeps_its_events(tmp_path, before):
    trace = Trace(run(tmp_path, "queueing", "start", *before, "crowd"))
    assert numbers_by_device(trace) == {device: list(range(TURNS)) for device in range(THREADS)}
    owners, thread = set(), None
    for record in trace.of("thread", *TENSOR_EVENTS):
        if record["record"] == "thread":
            thread = record["id"]
        else:
            owners.add((thread, trace.sites[record["site"]]["device"]))
    assert len(owners) == len(dict(owners)) == THREADS


@pytest.mark.slow
def test_a_kill_among_threads_neither_loses_nor_repeats_an_event(tmp_path):
    moments = random.Random(0)
    for attempt in range(12):
        variables = {"EVENTS": moments.randrange(1, 10_000), "PROGRESS_FILE": tmp_path / "progress"}
        scenarios = ("keep_progress_in_file", "start", "crowd_in_background", "die")
        job = run(tmp_path / str(attempt), "queueing", *scenarios, status=KILLED, **variables)
        numbers = numbers_by_device(Trace(job))
        for device, returned in enumerate(struct.unpack(f"{THREADS}Q", variables["PROGRESS_FILE"].read_bytes())):
            assert numbers.get(device, []) in (list(range(returned)), list(range(returned + 1)))


@pytest.mark.slow
def test_exit_while_threads_queue_events(tmp_path):
    for attempt in range(10):
        job = run(tmp_path / str(attempt), "queueing", "start", "crowd_in_background", EVENTS=1)
        trace = Trace(job)
        numbers = numbers_by_device(trace).values()
        assert job.stderr == "" and all(of_thread == list(range(len(of_thread))) for of_thread in numbers)
        assert sum(map(len, numbers)) == trace.of("epoch_end")[-1]["tensor_events"] > 0


def test_a_queued_event_has_its_stack_past_the_size_cap(tmp_path):
    run(tmp_path, "queueing", "start", "allocate_rarely", "die", status=KILLED, GRAPHWATCH_MAX_SIZE="4MiB")
    alive = graphwatch("memory", "--at", "end", tmp_path).stdout
    (line,) = (line for line in alive.splitlines() if "38.5 KiB" in line and " tensors " in line and "#" not in line)
    assert "c10.h:" in line


def read_queue(tmp_path, written, queued, tag=LAYOUTS["launch"][0]):
    """Each event launches the recording whose number is its ticket."""
    queue = bytearray(QUEUE_LENGTH * QUEUED_EVENT.size)
    for ticket in queued:
        event = ((ticket + 1) % 2**32, tag, 0, 1, 0, 1, ticket, 0, 0, 0, 0)
        QUEUED_EVENT.pack_into(queue, ticket % QUEUE_LENGTH * QUEUED_EVENT.size, *event)
    path = Crafted().add("thread", id=1).write(tmp_path / "job.gwt")
    path.write_bytes(with_queue(path.read_bytes(), bytes(queue), written % 2**32))
    return path


@pytest.mark.parametrize(
    ("written", "queued", "expected"),
    [
        pytest.param(300, range(200, 303), [300, 301, 302], id="partly_written"),
        pytest.param(0, [0, 2, 3], [0, 2, 3], id="one_unfinished"),
        pytest.param(10, range(10, 266), range(10, 266), id="full"),
        pytest.param(10, range(10, 267), [], id="newer_than_the_chunk"),
        pytest.param(2**32 - 2, range(2**32 - 254, 2**32 + 2), range(2**32 - 2, 2**32 + 2), id="tickets_go_round"),
    ],
)
def test_which_queued_events_are_read(tmp_path, written, queued, expected):
    read = records(read_queue(tmp_path, written, queued))
    assert [record["recording"] for record in read if record["record"] == "launch"] == list(expected)


def test_a_malformed_queue_is_damage(tmp_path):
    result = graphwatch("check", read_queue(tmp_path, 0, [0], tag=LAYOUTS["fault"][0]))
    assert "its queue holds a malformed event" in result.stdout + result.stderr
