"""What the shim asks the interpreter, on every supported Python, and that the asking does no harm."""

import subprocess
import sys
import time

import pytest
from harness import PROGRAMS, TIMEOUT, Job, graphwatch, python, record, source_of, tagged_line
from shim_harness import Trace, environment, run

PROBE = source_of("python_names.py")
OTHERS = [pytest.param(f"3.{minor}", marks=[pytest.mark.toolchain, pytest.mark.slow]) for minor in range(10, 16)]


@pytest.fixture(params=["own", *OTHERS])
def interpreter(request):
    if request.param == "own":
        return sys.executable
    return request.getfixturevalue("components") / f"python-{request.param}/bin/python"


def held(trace):
    return set(trace.fields("holder", "path", "shape"))


def has_header(job):
    return job.files and graphwatch("dump", job.files[0]).returncode == 0


def watch(traces, interpreter, scenario, is_enough):
    """A walk is cut short on a busy machine, so the program goes on until its trace has what is wanted."""
    command, job = [interpreter, "-W", "ignore", PROBE, PROGRAMS, scenario], Job(0, "", "", traces)
    with subprocess.Popen(command, env=environment(traces), stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        deadline = time.monotonic() + TIMEOUT / 20
        while (
            process.poll() is None and time.monotonic() < deadline and not (has_header(job) and is_enough(Trace(job)))
        ):
            time.sleep(0.1)
        _, errors = process.communicate(timeout=TIMEOUT)
    assert (process.returncode, errors) == (0, b"")
    return Trace(job)


def assert_found(traces, interpreter, scenario, expected, walks=1):
    trace = watch(
        traces, interpreter, scenario, lambda trace: expected <= held(trace) and len(trace.of("walk_end")) >= walks
    )
    assert expected - held(trace) == set(), held(trace)
    return trace


def test_paths_are_as_a_person_would_write_them(interpreter, tmp_path):
    expected = {
        ("table['queries']", "1"),
        ("table[*]", "2"),
        ("callback.<closure>.seen[*]", "3"),
        ("slotted.second", "4"),
        ("Meter.shared", "5"),
        ("window[*]", "6"),
        ("staged", "7"),
        ("meter.history[*].logits", "8,4"),
        ("by_request[*]", "9"),
        ("error.<traceback>.argument", "10"),
        ("cached.<cache>[*]", "11"),
        ("pair[1]", ""),
    }
    trace = assert_found(tmp_path, interpreter, "places", expected)
    assert {
        ("meter.history[*].logits", "places", "list", 212),
        ("window[*]", "places", "deque", 2),
        ("by_request[*]", "places", "dict", 40),
        ("staged", "wait_with_local", "", 0),
    } <= set(trace.fields("holder", "path", "owner", "container", "length"))
    limited = {fields for fields in trace.fields("holder", "path", "length", "limit") if fields[2]}
    assert limited == {("window[*]", 2, 50), ("cached.<cache>[*]", 3, 20)}
    assert not any(path.startswith("cleared") for path, _ in held(trace))
    assert b"AbC123" not in next(tmp_path.glob("*.gwt")).read_bytes()


def test_no_code_of_the_program_runs_and_nothing_is_kept_alive(interpreter, tmp_path):
    expected = {("lazy.inner", "1"), ("mapping[*]", "2"), ("sequence[*]", "3"), ("masked.inner", "4")}
    trace = assert_found(tmp_path, interpreter, "hostile", expected | {("cycle[*]", "5"), ("odd.*", "7")}, walks=3)
    assert all(path.startswith("chain...") and len(path) < 200 for path, shape in held(trace) if shape == "6")


def test_an_object_is_read_without_being_given_a_dict(interpreter, tmp_path):
    expected = {("entry.logits", "1"), ("sparse.logits", "2"), ("asked.logits", "3"), ("sparse.extra", "4")}
    assert_found(tmp_path, interpreter, "plain_objects", expected)


def test_threads_may_change_containers_meanwhile(interpreter, tmp_path):
    assert_found(tmp_path, interpreter, "churning", {("shared.anchor", "2")}, walks=10)


def test_a_blocked_main_thread_is_no_hindrance(interpreter, tmp_path):
    assert_found(tmp_path, interpreter, "blocked", {("cache[*]", "1")})


def test_forked_children_end_as_they_would(interpreter, tmp_path):
    assert_found(tmp_path, interpreter, "forking", {("kept", "1")}, walks=5)


def test_shutdown_while_threads_ask_for_walks(interpreter, tmp_path):
    job = run(tmp_path, interpreter, PROBE, PROGRAMS, "ending")
    assert job.stderr == "" and len(Trace(job).of("walk_end")) > 1


@pytest.mark.standin
def test_where_an_idle_process_is(interpreter, tmp_path):
    trace = watch(tmp_path, interpreter, "waiting", lambda trace: trace.of("whereabouts"))
    places = [f"{file}:{line}" for file, _, line in trace.python_stack(trace.fields("whereabouts", "stack")[0])]
    assert any(place.endswith(tagged_line(PROBE, "stuck")) for place in places), places


def test_the_exception_that_ended_the_program(interpreter, tmp_path):
    job = run(tmp_path, interpreter, PROBE, PROGRAMS, "raising", "shard 7 is empty", status=1)
    result = job.check()
    assert f"BadShard: shard 7 is empty, at {tagged_line(PROBE, 'raised')}" in result.text.splitlines()[0]
    assert (result.status, len(result.json["exceptions"])) == (3, 1) and "longer" not in result.text


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        ("cannot log in with password=hunter2", "cannot log in with password=***"),
        ("cannot fetch https://me:hunter2@store/x", "cannot fetch https***"),
        ("loss is tensor(2.5, device='cuda:0')", "loss is ***"),
        ("bad key hunter2HUNTER2hunter2", "bad key ***"),
        ("first line\nhunter2", "first line"),
        ("x " * 500, "x " * 128 + "..."),
    ],
    ids=["setting", "url", "values", "token", "lines", "long"],
)
def test_a_message_is_cut_short_and_redacted(message, kept, tmp_path):
    job = run(tmp_path, sys.executable, PROBE, PROGRAMS, "raising", message, status=1)
    assert Trace(job).fields("exception", "message") == [kept]


@pytest.mark.toolchain
@pytest.mark.parametrize("version", ["3.9", "3.14t"])
def test_another_python_is_not_asked(components, version, tmp_path):
    job = run(tmp_path, components / f"python-{version}/bin/python", PROBE, PROGRAMS, "raising", status=1)
    assert Trace(job).of("walk_begin", "exception") == []


def test_turned_off_findings_fall_back_on_stacks(tmp_path):
    job = run(tmp_path, sys.executable, PROBE, PROGRAMS, "leaking", "kept", status=1, GRAPHWATCH_NAMES=0)
    (finding,) = job.check().alarms
    assert (finding["rule"], finding["tensors"]) == ("memory-growth", []) and finding["locations"]
    assert Trace(job).of("walk_begin", "exception", "whereabouts") == [] and "held by" not in job.check().text


@pytest.mark.slow
def test_allocations_recordings_and_compiled_code_are_the_same_without(tmp_path):
    jobs = [
        record(tmp_path / value, python("holders.py", "compiled"), {"GRAPHWATCH_NAMES": value}) for value in ("0", "1")
    ]
    without, asked = map(Trace, jobs)
    assert asked.of("holder") and not without.of("holder")
    assert jobs[0].stdout == jobs[1].stdout != ""
    assert len(asked.of("capture_begin")) == len(without.of("capture_begin")) > 0
