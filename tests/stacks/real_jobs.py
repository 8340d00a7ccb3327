"""`make test-frameworks`. With GRAPHWATCH_STORE_TRACES=1 it also replaces the traces that `make check` reads."""

import contextlib
import functools
import lzma
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import BUILD, DEVICE, ROOT, TIMEOUT, free_port, graphwatch, shim_environment
from stack_jobs import JOBS, PROGRAMS, STORED, options_for, verify

LOCAL_ONLY = {
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
# In advice, these are the reader's own and PyTorch's.
NOT_THEIRS = {"ParentClass", "collate_fn"}
TITAN = """-m torchtitan.train --model.name llama3 --model.flavor debugmodel --model.hf_assets_path tokenizer
    --training.dataset c4_test --training.dataset_path data --training.steps 20 --training.seq_len 64
    --training.local_batch_size 2 --metrics.log_freq 100 --debug.seed 1"""
SERVER = """--host 127.0.0.1 --load-format dummy --skip-tokenizer-init --max-model-len 256 --max-num-seqs 16
    --max-num-batched-tokens 256 --gpu-memory-utilization 0.3 -cc {"cudagraph_capture_sizes":[1,2,4,8]}"""


@functools.cache
def packages(name):
    folder = subprocess.check_output([ROOT / "scripts/setup-components", name], text=True).strip()
    return Path(folder, name, "site-packages")


def variables(serves, processes):
    installed = packages("serving" if serves else "training")
    return LOCAL_ONLY | {
        "PYTHONPATH": f"{installed}:{PROGRAMS / 'site-packages'}",
        "PATH": f"{BUILD}:{installed / 'bin'}:{os.environ['PATH']}",
        "SIM_DEVICES": str(processes),
        "SIM_MEMORY_MIB": "8192",
        "VLLM_CACHE_ROOT": str(installed.parents[2] / "vllm"),
        "HF_HOME": str(installed.parents[2] / "huggingface"),
        "VLLM_USE_FLASHINFER_SAMPLER": "0",
    }


def command_for(job, port):
    first, *rest = job.run
    if first == "serve":
        return [
            "python",
            "-m",
            "vllm.entrypoints.cli.main",
            "serve",
            PROGRAMS / "tiny-llama",
            f"--port={port}",
            *SERVER.split(),
            *rest,
        ]
    program = (
        [*TITAN.split(), f"--training.global_batch_size={4 * job.processes}"]
        if first == "titan"
        else [PROGRAMS / first]
    )
    torchrun = [
        "python",
        "-m",
        "torch.distributed.run",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
        f"--nproc-per-node={job.processes}",
    ]
    return [*(torchrun if job.torchrun else ["python"]), *program, *rest]


@contextlib.contextmanager
def started(command, environment, folder):
    """Ends what is left of the job's own process group afterwards. torchrun gets time to end its workers."""
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(
            [*DEVICE, *command], env=environment, cwd=folder, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield process
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(10)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for_finding(name, process, traces):
    deadline = time.monotonic() + TIMEOUT / 2
    while JOBS[name].rule not in graphwatch("check", *options_for(name), traces).stdout:
        assert process.poll() is None and time.monotonic() < deadline, (traces.parent / "log").read_text()[-4000:]
        time.sleep(1)


def store(name, traces):
    shutil.rmtree(STORED / name, ignore_errors=True)
    (STORED / name).mkdir(parents=True)
    for number, trace in enumerate(sorted(traces.iterdir())):
        (STORED / name / f"{number}.gwt.xz").write_bytes(lzma.compress(trace.read_bytes(), preset=9))


@pytest.mark.parametrize("name", JOBS)
def test_job(name, tmp_path):
    job, traces, port = JOBS[name], tmp_path / "traces", free_port()
    environment = shim_environment(traces, **variables(job.serves, job.processes) | job.env)
    if job.run[0] == "titan":
        subprocess.run([*DEVICE, "python", PROGRAMS / "titan_assets.py"], cwd=tmp_path, check=True)
    with started(command_for(job, port), environment, tmp_path) as process:
        if job.run[0] == "serve":
            subprocess.run([*DEVICE, "python", PROGRAMS / "vllm_client.py", str(port)], check=True, timeout=TIMEOUT)
            process.terminate()
        if job.ending == "hangs":
            wait_for_finding(name, process, traces)
        else:
            assert (process.wait(TIMEOUT) != 0) == (job.ending == "fails"), (tmp_path / "log").read_text()[-4000:]
    if os.environ.get("GRAPHWATCH_STORE_TRACES") == "1":
        store(name, traces)
    verify(name, traces)


@pytest.mark.parametrize(
    ("guide", "programs"),
    [
        ("trainer", {"train.py": "hf_trainer.py"}),
        ("lightning", {"train.py": "lightning_fit.py"}),
        ("vllm", {"send_requests.py": "vllm_client.py"}),
    ],
)
def test_the_commands_of_a_guide_work(guide, programs, tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", (ROOT / f"docs/guides/{guide}.md").read_text(), re.MULTILINE | re.DOTALL)
    for name, program in programs.items():
        shutil.copy(PROGRAMS / program, tmp_path / name)
    server = {"MODEL": str(PROGRAMS / "tiny-llama"), "PORT": str(free_port()), "FLAGS": SERVER}
    environment = os.environ | variables(guide == "vllm", 2) | server
    with started(["bash", "-e", "-c", "".join(blocks)], environment, tmp_path) as shell:
        status, log = shell.wait(TIMEOUT), (tmp_path / "log").read_text()
    assert status == 0 and "pass: no findings" in log, log[-4000:]


@pytest.mark.parametrize(
    ("prefix", "library"),
    [
        ("trainer", "transformers"),
        ("generate", "transformers"),
        ("lightning", "lightning/pytorch"),
        ("deepspeed", "deepspeed/runtime"),
        ("zero", "deepspeed/utils"),
        ("torchtitan", "torchtitan"),
        ("vllm", "vllm/config"),
    ],
)
def test_advice_uses_names_that_the_library_has(prefix, library):
    roots = [packages("training"), Path(pytest.__file__).parents[1], packages("serving")]
    folder = next(root / library for root in roots if (root / library).exists())
    source = "".join(path.read_text() for path in folder.rglob("*.py") if "models" not in path.parts)
    rows = re.findall(
        rf'^ADVICE\({prefix}_\w+, "[^"]+", "\w+",(.*?)"\)$',
        (ROOT / "analyzer/findings/advice.def").read_text(),
        re.M | re.S,
    )
    names = set(re.findall(r"\b\w+_\w+|\b[A-Z][a-z]+[A-Z]\w+", " ".join(rows).replace("\\n", " "))) - NOT_THEIRS
    assert names and [name for name in names if not re.search(rf"\b{name}\b", source)] == []
