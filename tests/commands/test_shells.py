"""The man page in groff, and completion in the shells themselves."""

import os
import pty
import re
import subprocess

import pytest
from gate_harness import read_until
from harness import ANALYZER, graphwatch

pytestmark = pytest.mark.toolchain

COMMANDS = re.findall(r"^  ([a-z]+)  ", graphwatch("--help").stdout, re.M)
# Each shell is set up as a user's would be, and then has a key that shows the line and gives it up.
SHELLS = {
    "bash": (
        ["bash", "--norc", "--noprofile", "-i"],
        "source <(graphwatch completion bash); "
        """show() { echo "<<$READLINE_LINE>"'>'; READLINE_LINE=; }; bind -x '"\\C-t": show'""",
    ),
    "zsh": (
        ["zsh", "-f", "-i"],
        "graphwatch completion zsh >../_graphwatch; fpath=(${PWD:h} $fpath); autoload compinit; compinit -uD; "
        """show() { print -r "<<$BUFFER>"'>'; BUFFER= }; zle -N show; bindkey -e; bindkey '^T' show""",
    ),
}
COMPLETIONS = {
    "che": "check",
    "--li": "--lib",
    "check --fail-": "check --fail-on",
    "check --fail-on w": "check --fail-on warning",
    "check --fail-on=w": "check --fail-on=warning",
    "check --ignore stale": "check --ignore stale-address",
    "check --baseline bas": "check --baseline base\\ line.json",
    "check --json tra": "check --json traces/",
    "memory --at pe": "memory --at peak",
    "graphs --fail-": "graphs --fail-",
    "explain unbou": "explain unbounded-rerecord",
    "completion fi": "completion fish",
    "run -o tra": "run -o traces/",
    "run --chec": "run --check",
    "run -o traces -- graphwatc": "run -o traces -- graphwatch",
    "run cat bas": "run cat base\\ line.json",
}


def options_of(command):
    return re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", graphwatch(command, "--help").stdout, re.M)


@pytest.fixture
def home(tmp_path):
    (tmp_path / "work" / "traces").mkdir(parents=True)
    (tmp_path / "work" / "base line.json").touch()
    variables = {"HOME": str(tmp_path), "TERM": "dumb", "PATH": f"{ANALYZER.parent}:{os.defpath}", "COLUMNS": "500"}
    return {"cwd": tmp_path / "work", "env": variables}


def test_the_man_page_has_every_command_option_rule_and_variable():
    groff = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n"]
    page = subprocess.run(groff, input=graphwatch("manual").stdout, capture_output=True, text=True)
    assert (page.returncode, page.stderr) == (0, "")
    sections = dict(re.findall(r"^   graphwatch (\w+) (.*?)(?=^ {0,3}\w)", page.stdout, re.M | re.S))
    assert list(sections) == COMMANDS and "check" in COMMANDS
    for command, section in sections.items():
        assert [option for option in options_of(command) if option not in section] == ["--help"]
    rules = [line.split()[0] for line in graphwatch("explain").stdout.splitlines()]
    assert [word for word in (*rules, "GRAPHWATCH_OUTPUT", "%q{VAR}", "--lib") if word not in page.stdout] == []


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(shell, home):
    command, set_up = SHELLS[shell]
    leader, follower = pty.openpty()
    with subprocess.Popen(
        ["setsid", "--ctty", *command], stdin=follower, stdout=follower, stderr=follower, **home
    ) as process:
        try:
            os.write(leader, f"{set_up}; PS1=rea''dy:\n".encode())
            read_until(leader, b"ready:")
            completed = {}
            for typed in COMPLETIONS:
                os.write(leader, f"graphwatch {typed}\t\x14".encode())
                completed[typed] = read_until(leader, b">>").decode().rpartition("<<graphwatch ")[2].rstrip("> =/")
        finally:
            process.kill()
    os.close(leader)
    os.close(follower)
    assert completed == {typed: line.rstrip("/") for typed, line in COMPLETIONS.items()}


def offered_by_fish(home, lines):
    script = 'graphwatch completion fish | source; for line in $argv; complete -C "graphwatch $line"; echo ==; end'
    fish = subprocess.run(["fish", "--no-config", "-c", script, "--", *lines], capture_output=True, text=True, **home)
    assert fish.stderr == ""
    return [[offer.split("\t")[0] for offer in offers.splitlines()] for offers in fish.stdout.split("==\n")[:-1]]


def test_fish_completes(home):
    expected = {
        "che": "check",
        "check --fail-on w": "warning",
        "explain unbou": "unbounded-rerecord",
        "run -o tra": "traces/",
    }
    assert [offers[0] for offers in offered_by_fish(home, expected)] == list(expected.values())
    offered = offered_by_fish(home, [f"{command} --" for command in COMMANDS])
    assert [set(offers) for offers in offered] == [set(options_of(command)) for command in COMMANDS]
