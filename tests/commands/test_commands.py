"""The command line: options, output, and folders that hold several runs or too few ranks."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess

import pytest
from harness import ANALYZER, DEVICE, PROGRAMS, ROOT, SHIM, check, graphwatch, record, source_of, tagged_line

LOOPS = PROGRAMS / "loops"
SOURCE = source_of("loops.c")
COMMANDS = re.findall(r"^COMMAND\((\w+),", (ROOT / "analyzer/cli/options/commands.def").read_text(), re.M)


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    return record(tmp_path_factory.mktemp("moved"), [LOOPS, "moved"])


@pytest.fixture(scope="module")
def buckets(tmp_path_factory):
    """Four recordings, in steps 1 to 4."""
    return record(tmp_path_factory.mktemp("buckets"), [LOOPS, "shape_fixed"])


def as_rank(rank, world_size=2, **extra):
    return {"RANK": str(rank), "WORLD_SIZE": str(world_size)} | extra


def test_help_lists_every_command_and_its_options():
    overview = graphwatch("--help")
    assert overview.returncode == 0 and "check" in COMMANDS
    manual = (ROOT / "docs" / "commands.md").read_text()
    for command in COMMANDS:
        assert f"\n  {command} " in overview.stdout
        page = graphwatch(command, "--help").stdout
        assert page.startswith(f"usage: graphwatch {command}")
        assert [word for word in page.split() if word.startswith("--") and word not in manual] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "usage: graphwatch"),
        (["chekc"], "'chekc' is not a command; did you mean check?"),
        (["frobnicate"], "is not a command; see graphwatch --help"),
        (["--verison"], "did you mean --version?"),
        (["check"], "usage: graphwatch check"),
        (["run"], "usage: graphwatch run"),
        (["check", "--all", "x"], "--all is not an option here; it belongs to graphs, memory"),
        (["check", "x", "--max-recording=3"], "did you mean --max-recordings?"),
        (["check", "--max_memory", "1g", "x"], "did you mean --max-memory?"),
        (["check", "--colour=never", "x"], "did you mean --color?"),
        (["check", "x", "-json"], "-json is not an option here; did you mean --json?"),
        (["check", "--zzz", "x"], "see graphwatch check --help"),
        (["check", "--json=yes", "x"], "--json takes no value"),
        (["run", "-o"], "-o needs a value"),
        (["run", "-o", "", "true"], "needs a folder"),
        (["check", "x", "--max-recordings"], "needs a value"),
        (["check", "--max-recordings", "-1", "x"], "whole number"),
        (["check", "--no-recordings-after", "5k", "x"], "whole number"),
        (["check", "--ignore", "rerecord", "x"], "did you mean unbounded-rerecord?"),
        (["check", "--ignore", "slow_setling:train.py", "x"], "did you mean slow-settling?"),
        (["check", "--ignore", "everything", "x"], "the rules are unbounded-rerecord"),
        (["explain", "stale-adress"], "did you mean stale-address?"),
        (["check", "--color", "nevre", "x"], "did you mean never?"),
        (["check", "--ignore", "slow-settling:", "x"], "file is missing"),
        (["check", "--color", "yes", "x"], "auto, always or never"),
        (["run", "--ranks", "first", "true"], "list such as"),
        (["explain", "nothing"], "there is no rule 'nothing'"),
    ],
)
def test_bad_usage_is_explained(arguments, message):
    result = graphwatch(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_explain_prints_the_manuals_page_for_every_rule():
    listed = [line.split()[0] for line in graphwatch("explain").stdout.splitlines()]
    pages = {page.stem: page.read_text() for page in (ROOT / "docs" / "rules").glob("*.md")}
    assert {rule: graphwatch("explain", rule).stdout for rule in listed} == pages


def test_a_finding_shows_the_users_source_line(moved):
    assert f"{tagged_line(SOURCE, 'input')}  REQUIRE(cuMemAlloc(&input, 4096));" in moved.check().text


def test_a_rebuilt_program_is_not_mistaken_for_the_one_that_ran(tmp_path):
    program = shutil.copy(LOOPS, tmp_path / "job")
    job = record(tmp_path, [program, "moved"])
    assert "loops.c:" in job.check().text
    shutil.copy(PROGRAMS / "graphs", program)
    assert "where: job\n" in job.check().text


@pytest.mark.parametrize(
    ("option", "limit", "status", "cause"),
    [
        ("--max-recordings", 4, 0, None),
        ("--max-recordings", 3, 1, "count"),
        ("--no-recordings-after", 4, 0, None),
        ("--no-recordings-after", 3, 1, "late"),
        ("--no-recordings-after", 1000, 3, None),
    ],
)
def test_budgets(buckets, option, limit, status, cause):
    result = buckets.check(option, limit)
    assert result.status == status
    found = [(alarm["rule"], alarm["cause"], alarm["excess"]) for alarm in result.alarms]
    assert found == ([("recording-budget", cause, 1)] if cause else [])


@pytest.mark.parametrize(
    ("pattern", "ignored"),
    [
        ("unbounded-rerecord", True),
        ("unbounded-rerecord:loops.c", True),
        ("unbounded-rerecord:./tests/programs/jobs/loops.c", True),
        ("unbounded-rerecord:jobs/*.c", True),
        (f"unbounded-rerecord:{tagged_line(SOURCE, 'input')}", True),
        ("unbounded-rerecord:loops.c:1", False),
        ("unbounded-rerecord:oops.c", False),
        ("slow-settling", False),
    ],
)
def test_ignored_findings_are_counted(moved, pattern, ignored):
    result = moved.check("--ignore", pattern)
    assert (result.status, result.json["ignored"], len(result.alarms)) == ((0, 1, 0) if ignored else (1, 0, 1))
    assert ("1 ignored" in result.text) == ignored


def test_allow_no_graphs_waives_only_that(tmp_path):
    assert record(tmp_path / "ended", [LOOPS]).check("--allow-no-graphs").status == 0
    assert record(tmp_path / "died", [LOOPS, "die"], status=4).check("--allow-no-graphs").status == 3


def test_report_summarises_and_does_not_gate(moved):
    report = graphwatch("report", moved.traces)
    assert report.returncode == 0
    assert "loops moved" in report.stdout and "exit 0" in report.stdout
    assert report.stdout.endswith(moved.check().text)


def test_graphs_lists_each_recording_and_what_differs(moved):
    (process,) = json.loads(graphwatch("graphs", "--json", moved.traces).stdout)["processes"]
    history = process["history"]
    assert [(entry["id"], entry["step"], entry["replays"]) for entry in history] == [(n, n, 1) for n in range(1, 61)]
    assert [entry["relation"] for entry in history] == ["first"] + 59 * ["moved-input"]
    assert [entry["compared_with"] for entry in history] == [None, *range(1, 60)]
    assert [entry["alive"] for entry in history] == 59 * [False] + [True]
    brief, whole = graphwatch("graphs", moved.traces).stdout, graphwatch("graphs", "--all", moved.traces).stdout
    assert "20 more; --all lists them" in brief
    assert whole.count("1 input address moved") == 59
    assert whole.count(tagged_line(SOURCE, "capture")) == 61


def test_dump_prints_a_line_for_each_record(moved):
    lines = graphwatch("dump", moved.traces).stdout.splitlines()
    assert [line.split()[1] for line in lines] == [entry["record"] for entry in moved.records()]


def on_a_terminal(arguments, **environment):
    leader, follower = pty.openpty()
    plain = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run([ANALYZER, *arguments], stdout=follower, env=plain | {"TERM": "xterm"} | environment)
    output = os.read(leader, 1 << 16)
    os.close(leader)
    os.close(follower)
    return output


def test_colour_is_for_terminals(moved):
    assert b"\x1b[" in on_a_terminal(["check", moved.traces])
    assert b"\x1b[" not in on_a_terminal(["check", moved.traces], NO_COLOR="1")
    assert b"\x1b[" not in on_a_terminal(["check", "--color=never", moved.traces])
    assert "\x1b[" not in moved.check().text


def test_output_that_cannot_be_written_is_an_error(moved):
    with open("/dev/full", "w") as full:
        assert subprocess.run([ANALYZER, "report", moved.traces], stdout=full).returncode == 2


def test_run_records_into_the_default_folder_as_one_run(tmp_path):
    script = f"{LOOPS} identical && cd / && {LOOPS} captured_once; exit 9"
    assert subprocess.run([*DEVICE, ANALYZER, "run", "sh", "-c", script], cwd=tmp_path).returncode == 9
    result = check(tmp_path / "graphwatch-traces")
    assert (result.status, len(result.json["runs"]), len(result.json["processes"])) == (1, 1, 2)


def test_run_keeps_signals_and_other_preloads():
    assert graphwatch("run", "--", "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM
    shown = graphwatch("run", "printenv", "LD_PRELOAD", env=os.environ | {"LD_PRELOAD": "libm.so.6"})
    assert shown.stdout == f"{SHIM}:libm.so.6\n"
    missing = graphwatch("run", "no-such-command")
    assert missing.returncode == 127 and "cannot run no-such-command" in missing.stderr


@pytest.mark.parametrize("ranks", [[{}], [as_rank(0), as_rank(1)]], ids=["one-process", "two-ranks"])
def test_two_runs_in_one_folder_are_not_mixed(ranks, tmp_path):
    for scenario in ("identical", "captured_once"):
        for environment in ranks:
            record(tmp_path, [LOOPS, scenario], environment)
    latest, first, both = check(tmp_path), check("--run", 1, tmp_path), check("--run", "all", tmp_path)
    assert [result.status for result in (latest, first, both)] == [0, 1, 1]
    assert [len(result.json["processes"]) for result in (latest, first, both)] == [len(ranks) * n for n in (1, 1, 2)]
    assert "hold 2 runs, and only run 2 was read" in latest.text
    assert "hold 2 runs" in graphwatch("graphs", tmp_path).stdout
    assert "only 2 runs" in graphwatch("check", "--run", 3, tmp_path).stderr


def test_a_requeued_job_is_another_run(tmp_path):
    record(tmp_path, [LOOPS, "captured_once"], as_rank(0, SLURM_RESTART_COUNT="0"))
    record(tmp_path, [LOOPS, "captured_once"], as_rank(1, SLURM_RESTART_COUNT="1"))
    result = check(tmp_path)
    assert (len(result.json["runs"]), result.json["doubts"]) == (2, ["there is no trace of rank 0"])


def test_missing_ranks_are_missing_evidence_unless_they_were_left_out(tmp_path):
    job = record(tmp_path / "lost", [LOOPS, "captured_once"], as_rank(1, 4))
    assert (job.check().status, job.check().json["doubts"]) == (3, ["there is no trace of ranks 0, 2-3"])
    assert check(*job.files).status == 0
    chosen = record(tmp_path / "chosen", [LOOPS, "captured_once"], as_rank(1, 4, GRAPHWATCH_RANKS="1")).check()
    assert (chosen.status, chosen.json["notices"]) == (0, ["there is no trace of ranks 0, 2-3"])


def test_ranks_in_subfolders_fold_into_one_finding(tmp_path):
    for rank in range(3):
        record(tmp_path / f"node{rank}", [LOOPS, "moved"], as_rank(rank, 3))
    result = check(tmp_path, tmp_path / "node0")
    assert [alarm["ranks"] for alarm in result.alarms] == [[0, 1, 2]]
    assert graphwatch("graphs", "--rank", 2, tmp_path).stdout.startswith("rank 2: 60 recordings")
    assert "no trace of rank 5" in graphwatch("graphs", "--rank", 5, tmp_path).stderr
