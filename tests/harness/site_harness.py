"""Containers and hosts, made of namespaces. Nothing in them can reach the machine's own network."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from harness import TIMEOUT

HOLD = "echo ready; exec sleep infinity"


def wait_for(is_there, describe=str, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := is_there()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.1)
    return found


class Box(contextlib.AbstractContextManager):
    """Namespaces of the given kinds, set up by a script. With one for process ids, all in it ends as it does."""

    def __init__(self, kinds, script="", within=None):
        assert os.geteuid() == 0, "these tests make namespaces and mounts, and so must be run as root"
        self.kinds = kinds
        forks = ["--fork", "--kill-child", "--mount-proc"] * ("pid" in kinds)
        command = ["unshare", *(f"--{kind}" for kind in kinds), *forks, "sh", "-ec", f"{script}\n{HOLD}"]
        entry = ["nsenter", f"--target={within.pid}", "--net", "--mount", "--pid"] if within else []
        self.holder = subprocess.Popen([*entry, *command], stdout=subprocess.PIPE, text=True)
        assert self.holder.stdout.readline() == "ready\n", "this machine refuses the namespaces or the mounts"
        self.pid = self.holder.pid
        while children := Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
            self.pid = int(children[0])

    def command(self, *words, cwd="/"):
        return ["nsenter", f"--target={self.pid}", "--all", "env", f"--chdir={cwd}", *map(str, words)]

    def run(self, *words, cwd="/", status=0, **options):
        result = subprocess.run(
            self.command(*words, cwd=cwd), capture_output=True, text=True, timeout=TIMEOUT, **options
        )
        assert status is None or result.returncode == status, result.stdout + result.stderr
        return result

    def start(self, *words, **options):
        return subprocess.Popen(self.command(*words), **options)

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, 9)
        self.holder.communicate()


class Site(contextlib.ExitStack):
    """A head node and compute nodes on one bridge. Each node has its own name, address and /tmp."""

    def __init__(self, folder, nodes):
        super().__init__()
        self.names = [f"node{number}" for number in range(1, nodes + 1)]
        addresses = {name: f"10.77.0.{number}" for number, name in enumerate(["head", *self.names], 1)}
        (folder / "hosts").write_text(
            "127.0.0.1 localhost\n" + "".join(f"{ip} {name}\n" for name, ip in addresses.items())
        )
        script = f"""hostname head; mount --bind {folder}/hosts /etc/hosts; mount -t tmpfs none /run; ip link set lo up
            ip link add switch type bridge; ip address add {addresses["head"]}/24 dev switch; ip link set switch up"""
        self.head = self.enter_context(Box(["net", "mount", "uts", "pid"], script))
        self.nodes = []
        for name in self.names:
            script = f"""hostname {name}; mount -t tmpfs none /tmp; ip link set lo up
                ip link add eth0 type veth peer name {name} netns 1
                ip address add {addresses[name]}/24 dev eth0; ip link set eth0 up"""
            self.nodes.append(self.enter_context(Box(["net", "mount", "uts"], script, self.head)))
            self.head.run("ip", "link", "set", name, "master", "switch", "up")
