"""What the tests of the gate share."""

import functools
import os
import pty
import select
import subprocess

from harness import ANALYZER, DEVICE, PROGRAMS, TIMEOUT, source_of

ADJUSTABLE = PROGRAMS / "adjustable"
SOURCE = source_of("adjustable.c")


@functools.cache
def device_environment():
    """The variables that put a command on the device, so that signals can go to the command and not to a script."""
    listing = subprocess.run([*DEVICE, "env", "-0"], capture_output=True, text=True, check=True).stdout
    variables = dict(entry.split("=", 1) for entry in listing.split("\0") if entry)
    return {name: value for name, value in variables.items() if not name.startswith(("GITHUB_", "CI_PROJECT"))}


def on_device(*command, env=None, **options):
    environment = device_environment() | {name: str(value) for name, value in (env or {}).items()}
    words = list(map(str, command))
    return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=TIMEOUT, **options)


def start(*command, **options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(list(map(str, command)), env=device_environment(), bufsize=0, **pipes | options)


def recorded(folder, settings):
    job = on_device(ANALYZER, "run", "-o", folder, ADJUSTABLE, *settings.split())
    assert job.returncode == 0, job.stderr
    return folder


def read_until(descriptor, wanted=None):
    """Reads until the bytes have come, or else to the end."""
    seen = b""
    while wanted is None or wanted not in seen:
        assert select.select([descriptor], [], [], TIMEOUT)[0], seen
        try:
            more = os.read(descriptor, 1 if wanted else 1 << 16)
        except OSError:  # how a terminal ends
            more = b""
        assert more or wanted is None, seen
        if not more:
            break
        seen += more
    return seen


def at_a_terminal(*arguments, **environment):
    """All that graphwatch prints when both of its streams are a terminal."""
    leader, follower = pty.openpty()
    variables = os.environ | {"TERM": "xterm", "NO_COLOR": "1"} | environment
    with subprocess.Popen([ANALYZER, *arguments], stdout=follower, stderr=follower, env=variables):
        os.close(follower)
        output = read_until(leader)
    os.close(leader)
    return output
