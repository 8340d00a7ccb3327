"""Jobs across hosts that are network namespaces: under torchrun, and under Slurm with the scripts of docs/slurm.md."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, PROGRAMS, ROOT, check, graphwatch
from shim_harness import environment
from site_harness import Site, wait_for

GUIDE = (ROOT / "docs" / "slurm.md").read_text()
BATCH_SCRIPT, COPY_WHILE_HUNG = re.findall(r"```(?:bash|sh)\n(.*?)```", GUIDE, re.DOTALL)
NODES, GPUS = 4, 8

# Thirty-two ranks of PyTorch would take minutes on two cores, so each becomes a C program.
TRAIN = f"""import os
attempt = os.environ.get("SLURM_RESTART_COUNT", "0")
os.environ["ID_FILE"] = "id-" + attempt
if "RANK" not in os.environ:
    os.environ.update(OWN_RANK=os.environ["SLURM_PROCID"], OWN_SIZE=os.environ["SLURM_NTASKS"])
scenarios = open("scenarios").read().splitlines()
os.execv("{PROGRAMS}/cluster", ["cluster", *scenarios[int(attempt)].split()])
"""

SLURM_CONF = """ClusterName=test
SlurmctldHost=head
AuthInfo=socket={folder}/munge.socket
SlurmUser=root
StateSaveLocation={folder}/state
SlurmctldLogFile={folder}/slurmctld.log
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdSpoolDir=/tmp/spool
SlurmdPidFile=/tmp/slurmd.pid
SlurmdLogFile={folder}/slurmd-%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
GresTypes=gpu
KillWait=2
ReturnToService=2
NodeName=node[1-{nodes}] CPUs={gpus} Gres=gpu:{gpus}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@pytest.fixture(scope="module")
def shared():
    """Not under /tmp, of which each node has its own."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture(scope="module")
def variables(shared):
    path = f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return environment(None, PATH=path, SLURM_CONF=shared / "slurm.conf", OMP_NUM_THREADS=1)


@pytest.fixture(scope="module")
def site(shared):
    with Site(shared, NODES) as site:
        yield site


@pytest.fixture(scope="module")
def slurm(site, shared, variables):
    """Gives a function that runs a command on the head node."""
    (shared / "slurm.conf").write_text(SLURM_CONF.format(folder=shared, nodes=NODES, gpus=GPUS))
    (shared / "gres.conf").write_text(f"Name=gpu File=/run/gpu[0-{GPUS - 1}]\n")
    (shared / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
    (shared / "munge.key").write_bytes(os.urandom(64))
    (shared / "munge.key").chmod(0o600)
    site.head.run("sh", "-ec", f"for n in $(seq 0 {GPUS - 1}); do mknod /run/gpu$n c 1 3; done")
    files = [f"--{kind}-file={shared}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
    site.head.run("munged", "--force", f"--socket={shared}/munge.socket", *files)
    site.head.run("slurmctld", env=variables)
    for node in site.nodes:
        node.run("slurmd", env=variables)

    def on_head(*words, **options):
        return site.head.run(*words, env=variables, **options).stdout

    def logs():
        return "".join(log.read_text()[-1500:] for log in shared.glob("slurm*.log"))

    wait_for(lambda: on_head("sinfo", "-h", "-o", "%D %T", status=None) == f"{NODES} idle\n", logs, 60)
    return on_head


@pytest.fixture
def work(shared, request):
    folder = shared / request.node.originalname
    folder.mkdir()
    (folder / "train.py").write_text(TRAIN)
    return folder


def submit(slurm, work, script, *scenarios, options=()):
    (work / "scenarios").write_text("\n".join(scenarios))
    (work / "job.sh").write_text(script)
    return slurm("sbatch", "--parsable", "--output=output", "--open-mode=append", *options, "job.sh", cwd=work).strip()


def output_of(slurm, work, job):
    wait_for(lambda: not slurm("squeue", "-h", "-j", job), lambda: (work / "output").read_text(), 400)
    return (work / "output").read_text()


def places_of(result):
    return [(process["rank"], process["host"]) for process in result.json["processes"]]


def test_the_batch_script(slurm, work):
    job = submit(slurm, work, BATCH_SCRIPT, "whole_job")
    assert f"pass: no findings ({NODES * GPUS} processes" in output_of(slurm, work, job)
    result = check(work / "traces" / f"{job}-0")
    assert [rank for rank, _ in places_of(result)] == list(range(NODES * GPUS)) and result.json["notices"] == []
    assert len({host for _, host in places_of(result)}) == NODES


def one_task_for_each_gpu():
    """The batch script, changed as the guide's words say."""
    launch = re.search(r"no torchrun, it is `(.*?)`", GUIDE)[1]
    copy_options = re.search(r"Give the step that copies `(.*?)`", GUIDE)[1]
    script = re.sub(r"srun graphwatch run.*?train.py", launch, BATCH_SCRIPT, flags=re.DOTALL)
    return script.replace("srun --overlap", f"srun --overlap {copy_options}").replace(
        "--ntasks-per-node=1 --gpus", "--ntasks-per-node=2 --gpus"
    )


def test_one_task_for_each_gpu(slurm, work):
    job = submit(slurm, work, one_task_for_each_gpu(), "pairs_first")
    assert "pass: no findings (8 processes" in output_of(slurm, work, job)
    assert places_of(check(work / "traces" / f"{job}-0")) == [(rank, f"node{rank // 2 + 1}") for rank in range(8)]


def test_a_job_that_hangs_is_read_from_outside_and_again_at_its_time_limit(slurm, work):
    job = submit(slurm, work, one_task_for_each_gpu(), "skips_batch")
    wait_for(lambda: list(work.glob("id-*")))
    script = COPY_WHILE_HUNG.replace("4711", job)
    cause = "fell out of step in step 18, where rank 7 did not make this call"
    wait_for(lambda: cause in slurm("sh", "-c", f"rm -rf hung\n{script}", cwd=work, status=None), seconds=60)
    slurm("scancel", "--batch", "--signal=USR1", job)
    assert cause in output_of(slurm, work, job)


def test_attempts_of_a_requeued_job_that_share_a_folder(slurm, work):
    script = "#!/bin/bash\n#SBATCH --nodes=2 --ntasks-per-node=2 --requeue\n"
    script += "srun graphwatch run -o kept/%h -- python train.py\n"
    job = submit(slurm, work, script, "skips_batch", "whole_job")
    wait_for(lambda: len(list(work.glob("kept/*/*.gwt"))) == 4 and graphwatch("check", work / "kept").returncode == 1)
    slurm("scontrol", "requeue", job)
    wait_for(lambda: slurm("squeue", "-h", "-j", job, "-o", "%T") == "PENDING\n")
    # Slurm refuses an attempt that starts in the second in which it revoked the last one's credential.
    slurm("scontrol", "update", f"JobId={job}", "StartTime=now+2")
    output_of(slurm, work, job)
    latest = check(work / "kept")
    assert latest.status == 0 and "the traces hold 2 runs, and only run 2 was read" in latest.text
    assert [alarm["rule"] for alarm in check("--run", "1", work / "kept").alarms] == ["collective-mismatch"]


def test_workers_that_one_task_starts(slurm, work):
    workers = (
        f"for rank in 0 1 2 3; do OWN_RANK=$rank OWN_SIZE=4 ID_FILE=id {PROGRAMS}/cluster pairs_first & done; wait"
    )
    slurm("srun", "-n1", "graphwatch", "run", "-o", "traces", "--", "sh", "-c", workers, cwd=work)
    verdict = check(work / "traces").json
    assert [process["rank"] for process in verdict["processes"]] == [0, 1, 2, 3] and verdict["notices"] == []


def test_two_hosts_each_check_their_own_ranks_and_their_summaries_give_the_whole(site, work, variables):
    (work / "scenarios").write_text("whole_job")
    launch = "torchrun --nnodes 2 --nproc-per-node 2 --master-addr node1 --master-port 29400 --node-rank"
    script = f"graphwatch run --check -o /tmp/own -- {launch} {{}} train.py\ngraphwatch summarize -o summaries /tmp/own"
    jobs = [
        subprocess.Popen(
            node.command(
                "sh",
                "-ec",
                script.format(number),
                cwd=work,
            ),
            env=variables,
        )
        for number, node in enumerate(site.nodes[:2])
    ]
    assert [job.wait(300) for job in jobs] == [0, 0]
    result = check(work / "summaries")
    assert result.status == 0 and places_of(result) == [(0, "node1"), (1, "node1"), (2, "node2"), (3, "node2")]
