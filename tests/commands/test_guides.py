"""The guides' workflow and batch script, run with small scripts in place of the launchers."""

import re
import shlex
import shutil

import pytest
from gate_harness import ADJUSTABLE, device_environment, on_device
from harness import ANALYZER, ROOT, check

pytestmark = pytest.mark.toolchain

LAUNCHERS = {
    "torchrun": f"exec {shlex.quote(str(ADJUSTABLE))} $SETTINGS",
    "srun": 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"',
    "scontrol": "echo node1",
}


def block(page, language, holding):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.M | re.S)
    (found,) = (text for text in blocks if holding in text)
    return found


@pytest.fixture
def shell(tmp_path):
    for name, script in LAUNCHERS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    path = {"PATH": f"{tmp_path}:{ANALYZER.parent}:{device_environment()['PATH']}"}
    return lambda script, **variables: on_device("bash", "-c", script, cwd=tmp_path, env=path | variables)


def test_the_workflow_gates_and_leaves_a_baseline(shell, tmp_path):
    import yaml

    (job,) = yaml.safe_load(block("ci.md", "yaml", "runs-on"))["jobs"].values()
    steps = {step.get("name"): step.get("run") for step in job["steps"]}
    gate, save = steps["Train briefly, and check"], steps["Save a fresh baseline"]
    first = shell(re.sub(r"--baseline \S+", "", gate), SETTINGS="again=1")
    assert first.returncode == 1 and "::error " in first.stdout
    assert shell(save).returncode == 0
    shutil.copy(tmp_path / "results" / "graphwatch-baseline.json", tmp_path)
    assert [shell(gate, SETTINGS=settings).returncode for settings in ("again=1", "again=2")] == [0, 1]
    assert all((tmp_path / "results" / name).stat().st_size for name in ("graphwatch.xml", "report.html"))


def test_the_batch_script_keeps_each_attempt_and_the_jobs_status(shell, tmp_path):
    script = block("slurm.md", "bash", "#SBATCH").replace("/tmp/", f"{tmp_path}/node/")
    assert shell(script, SLURM_JOB_ID=7, SETTINGS="again=1 status=5").returncode == 5
    assert "pass: " in shell(script, SLURM_JOB_ID=7, SLURM_RESTART_COUNT=1).stdout
    assert [check(tmp_path / "traces" / attempt).status for attempt in ("7-0", "7-1")] == [1, 0]
