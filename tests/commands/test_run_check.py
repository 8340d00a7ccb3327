"""run --check, and report --follow: graphwatch beside a job that is alive."""

import json
import os
import pty
import shlex
import signal
import subprocess
import sys

import pytest
import shim_harness
from gate_harness import ADJUSTABLE, at_a_terminal, device_environment, on_device, read_until, recorded, start
from harness import ANALYZER, PROGRAMS, TIMEOUT, check, free_port, graphwatch, record

JOB = shlex.quote(str(ADJUSTABLE))
CATCHER = """
import signal, sys
awaited = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
print("ready", flush=True)
while (caught := signal.sigwait(awaited)) != signal.SIGUSR2:
    print(caught.name, flush=True)
sys.exit(42)
"""


def run_check(folder, *arguments, **options):
    return on_device(ANALYZER, "run", "--check", *arguments, cwd=folder, **options)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([ADJUSTABLE], 0, "pass: no findings"),
        ([ADJUSTABLE, "again=1"], 1, "error[unbounded-rerecord]"),
        ([ADJUSTABLE, "graphs=0"], 3, "no graph launch was seen"),
        (["--allow-no-graphs", "--", ADJUSTABLE, "graphs=0"], 0, "pass"),
        (["--max-recordings", "1", ADJUSTABLE, "graphs=2"], 1, "error[recording-budget]"),
        ([ADJUSTABLE, "status=9"], 9, "exited with status 9"),
        ([ADJUSTABLE, "again=1", "status=9"], 9, "error[unbounded-rerecord]"),
        (["true"], 3, "the command left no trace"),
        (["no-such-command"], 127, "inconclusive"),
        (["sh", "-c", f"{JOB} again=1; kill -SEGV $$"], -signal.SIGSEGV, "error[unbounded-rerecord]"),
        (["sh", "-c", f"RANK=0 {JOB} again=1; RANK=0 {JOB}"], 1, "error[unbounded-rerecord]"),
        (["env", "RANK=0", "WORLD_SIZE=2", ADJUSTABLE], 3, "no trace of rank 1"),
        (["env", "RANK=0", "WORLD_SIZE=2", "LOCAL_WORLD_SIZE=1", ADJUSTABLE], 0, "no trace of rank 1"),
    ],
)
def test_the_commands_failure_comes_before_the_verdict(tmp_path, arguments, status, words):
    result = run_check(tmp_path, *arguments)
    assert (result.returncode, words in result.stdout) == (status, True), result.stdout + result.stderr


@pytest.mark.parametrize("pattern", ["old", "old/%h/%p", "%q{PLACE}/[a] 100%%/rank-%q{RANK}"])
def test_only_this_run_is_checked(tmp_path, pattern):
    def status(*command):
        return run_check(tmp_path, "-o", pattern, "env", "RANK=0", *command, env={"PLACE": tmp_path}).returncode

    assert status(ADJUSTABLE, "again=1") == 1
    next(tmp_path.rglob("*.gwt")).with_name("rubbish.gwt").write_text("not a trace")
    assert [status(ADJUSTABLE), status("true")] == [0, 3]


def test_ranks_that_each_have_their_own_graphwatch_are_one_run(tmp_path):
    for rank, settings, status in [(0, "again=1", 1), (1, "again=0", 0)]:
        task = {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": 2}
        assert run_check(tmp_path, ADJUSTABLE, settings, env=task).returncode == status
    whole = check(tmp_path).json
    assert (len(whole["runs"]), len(whole["processes"]), whole["doubts"]) == (1, 2, [])


@pytest.mark.parametrize(
    "options",
    [["--check", "--baseline", "none.json"], ["--check", "--junit", "/proc/none.xml"], ["--fail-on", "warning"]],
)
def test_bad_options_are_refused_before_the_job_starts(tmp_path, options):
    result = graphwatch("run", *options, "touch", "ran", cwd=tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])


def test_the_command_keeps_its_input_and_its_signal_settings(tmp_path):
    assert run_check(tmp_path, "cat", input="typed\n").stdout.startswith("typed\n")
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    ignoring = ["env", "--ignore-signal=HUP,CHLD"]
    alone = on_device(*ignoring, *show).stdout
    assert alone and on_device(*ignoring, ANALYZER, "run", "--check", *show, cwd=tmp_path).stdout.startswith(alone)


def test_signals_are_passed_on(tmp_path):
    with start(ANALYZER, "run", "--check", sys.executable, "-c", CATCHER, cwd=tmp_path) as job:
        read_until(job.stdout.fileno(), b"ready\n")
        for sent in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1):
            job.send_signal(sent)
            assert read_until(job.stdout.fileno(), b"\n") == f"{sent.name}\n".encode()
        job.send_signal(signal.SIGUSR2)
        assert job.wait(TIMEOUT) == 42


def test_ctrl_c_reaches_the_command_once(tmp_path):
    leader, follower = pty.openpty()
    command = ["setsid", "--ctty", ANALYZER, "run", "--check", sys.executable, "-c", CATCHER]
    with start(*command, stdin=follower, cwd=tmp_path) as job:
        read_until(job.stdout.fileno(), b"ready\n")
        # Held back until the command has taken its own, since two that were pending together would count as one.
        job.send_signal(signal.SIGSTOP)
        os.waitpid(job.pid, os.WUNTRACED)
        os.write(leader, b"\x03")
        read_until(job.stdout.fileno(), b"SIGINT\n")
        job.send_signal(signal.SIGCONT)
        job.send_signal(signal.SIGUSR2)
        assert b"SIGINT" not in read_until(job.stdout.fileno())
    os.close(leader)
    os.close(follower)


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_the_job_does_not_outlive_graphwatch(tmp_path, sent):
    with start(ANALYZER, "run", "--check", ADJUSTABLE, "again=1", "pause=50", cwd=tmp_path) as job:
        read_until(job.stdout.fileno(), b"paused=50\n")
        job.send_signal(sent)
        rest = read_until(job.stdout.fileno())  # which ends only when both have gone
        assert job.wait(TIMEOUT) == -sent
        assert (b"error[unbounded-rerecord]" in rest) == (sent == signal.SIGTERM)


def test_a_worker_that_ends_soon_after_the_command_is_waited_for(tmp_path):
    script = f"(sleep 1; echo) | {JOB} pause=5 >told & until grep -qs paused told; do sleep 0.05; done"
    result = run_check(tmp_path, "sh", "-c", script)
    assert result.returncode == 0, result.stdout + result.stderr


def go_on(job):
    job.stdin.write(b"\n")
    read_until(job.stdout.fileno(), b"\n")


def test_follow_waits_for_a_job_and_tells_its_news_until_it_ends(tmp_path):
    traces = tmp_path / "traces"
    with start(ANALYZER, "report", "--follow", "--interval=0.05", "--junit", tmp_path / "out.xml", traces) as follower:
        output = follower.stdout.fileno()
        read_until(follower.stderr.fileno(), b"waiting for traces in")
        with start(ANALYZER, "run", "-o", traces, ADJUSTABLE, "steps=120", "pause=40", "calm=40", "again=1") as job:
            read_until(job.stdout.fileno(), b"paused=40\n")
            calm = read_until(output, b"following 1 process: step 40, 1 recording,")
            assert b"the job is still running" in calm and b"error" not in calm
            go_on(job)
            read_until(output, b"error[unbounded-rerecord]")
            read_until(output, b"41 recordings, peak")
            assert "<failure" in (tmp_path / "out.xml").read_text()
            go_on(job)
            read_until(output, b"81 recordings, peak")
            job.stdin.write(b"\n")
        last = read_until(output).decode()
        assert follower.wait(TIMEOUT) == 0
    assert last.endswith(graphwatch("report", traces).stdout)


def test_follow_ends_when_the_job_is_killed(tmp_path):
    with start(ANALYZER, "run", "-o", tmp_path, ADJUSTABLE, "pause=30") as job:
        read_until(job.stdout.fileno(), b"paused=30\n")
        with start(ANALYZER, "report", "-f", "--json", "--interval=50ms", tmp_path) as follower:
            first = json.loads(read_until(follower.stdout.fileno(), b"\n}\n"))
            job.kill()
            last = json.loads(read_until(follower.stdout.fileno()))
    assert [document["processes"][0]["ended"] for document in (first, last)] == ["running", "killed"]


def test_follow_keeps_to_one_line_on_a_terminal(tmp_path):
    leader, terminal = pty.openpty()
    with start(ANALYZER, "run", "-o", tmp_path, ADJUSTABLE, "pause=60") as job:
        read_until(job.stdout.fileno(), b"paused=60\n")
        command = [ANALYZER, "report", "--follow", "--interval=50ms", tmp_path]
        with subprocess.Popen(command, stdout=terminal, env=device_environment() | {"TERM": "xterm"}) as follower:
            read_until(leader, b"0 findings\x1b[K")
            assert b"\n" not in read_until(leader, b"0 findings\x1b[K")
            follower.terminate()
    os.close(leader)
    os.close(terminal)


def test_follow_of_a_finished_job_is_a_report(tmp_path):
    traces = recorded(tmp_path, "again=1")
    assert graphwatch("report", "--follow", traces).stdout == graphwatch("report", traces).stdout
    assert graphwatch("summarize", "-o", tmp_path / "summaries", traces).returncode == 0
    assert "error[unbounded-rerecord]" in graphwatch("report", "--follow", tmp_path / "summaries").stdout
    (tmp_path / "notes.txt").write_text("not a trace")
    assert graphwatch("report", "--follow", tmp_path / "notes.txt").returncode == 2


@pytest.mark.slow
def test_a_long_read_has_a_progress_bar_on_a_terminal_only(tmp_path):
    job = record(tmp_path / "long", [PROGRAMS / "loops", "long_run", "long_run"])
    assert job.files[0].stat().st_size > 16 << 20  # and it is read twice
    before, _, after = at_a_terminal("check", job.traces).rpartition(b"\r\x1b[K")
    assert b"\rreading [" in before and b"\n" not in before
    piped = graphwatch("check", job.traces)
    assert (after.decode().replace("\r\n", "\n"), piped.stderr) == (piped.stdout, "")
    assert b"\x1b" not in at_a_terminal("check", job.traces, TERM="dumb")


RESTARTED = """import os, sys
attempt = os.environ["TORCHELASTIC_RESTART_COUNT"]
os.environ["ID_FILE"] = f"{sys.argv[1]}/id-{attempt}"
os.execv(sys.argv[2], ["ranks", "crasher", *["fixed"] * (attempt == sys.argv[3])])
"""


@pytest.mark.standin
@pytest.mark.slow
@pytest.mark.parametrize(("good_attempt", "status"), [("1", 0), ("never", 1)])
def test_only_the_last_of_torchruns_attempts_is_judged(tmp_path, good_attempt, status):
    (tmp_path / "worker.py").write_text(RESTARTED)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--max-restarts=1"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [*torchrun, tmp_path / "worker.py", tmp_path, PROGRAMS / "ranks", good_attempt]
    options = ["--check", "--allow-no-graphs", "-o", tmp_path / "traces"]
    result = graphwatch("run", *options, "--", *command, env=shim_harness.environment(None))
    assert result.returncode == status, result.stdout
    assert "torchrun restarted its workers, and 1 attempt that failed was not judged" in result.stdout
    assert "(2 processes" in result.stdout and ("the job died" in result.stdout) == bool(status)
