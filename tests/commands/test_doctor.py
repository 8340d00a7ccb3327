"""graphwatch doctor, on machines with something wrong; and paths and names that are awkward."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from gate_harness import ADJUSTABLE, at_a_terminal, on_device, recorded
from harness import ANALYZER, ROOT, SHIM, check, graphwatch, records

NO_PYTHON = {"PATH": "/nonexistent"}


def doctor(folder, *arguments, program=ANALYZER, env=NO_PYTHON, before=()):
    result = on_device(*before, program, "doctor", "--json", *arguments, cwd=folder, env=env)
    document = json.loads(result.stdout)
    assert result.returncode == (0 if document["ok"] else 1)
    lines = [f"{check['status']} {check['subject']}: {check['text']}" for check in document["checks"]]
    assert document["ok"] == all(not line.startswith("problem") for line in lines)
    return result.returncode, "\n".join(lines)


@pytest.mark.slow
def test_doctor_names_what_a_job_will_record(tmp_path):
    status, text = doctor(tmp_path, env={})
    assert (status, list(tmp_path.iterdir())) == (0, []), text
    assert f"ok shim: {SHIM} loads" in text and f"ok output: {tmp_path}/graphwatch-traces can be written" in text
    job = "import torch; torch.ones(1, device='cuda'); print(*torch.cuda.nccl.version(), sep='.')"
    nccl = on_device(ANALYZER, "run", "python", "-c", job, cwd=tmp_path).stdout.strip()
    (process,) = json.loads(graphwatch("report", "--json", tmp_path).stdout)["processes"]
    seen = process["properties"]
    for line in ("driver: CUDA {driver},", "python: CPython {python},", "pytorch: {torch},", f"nccl: {nccl},"):
        assert "ok " + line.format(**seen) in text
    assert "warning unseen" not in text


@pytest.mark.slow
def test_doctor_warns_of_an_allocator_that_hides_tensors(tmp_path):
    _, text = doctor(tmp_path, env={"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"})
    assert "warning unseen: tensors, since the allocator is cudaMallocAsync" in text


@pytest.mark.standin
@pytest.mark.parametrize(
    ("folder", "words"),
    [("old", "warning unseen: kernels' arguments"), ("none", "warning driver: none, so traces can be read here")],
)
def test_doctor_warns_of_the_driver(tmp_path, folder, words):
    (tmp_path / "none").mkdir()
    (tmp_path / "none" / "libcuda.so.1").write_text("not a library, which ends the search for one")
    (tmp_path / "old").symlink_to(ROOT / "build" / "device" / "old")
    environment = {"LD_LIBRARY_PATH": tmp_path / folder, "LD_PRELOAD": ""}
    status, text = doctor(tmp_path, env=NO_PYTHON | environment)
    assert status == 0 and words in text, text


@pytest.mark.toolchain
@pytest.mark.slow
def test_doctor_agrees_with_the_shim_on_which_pythons_have_stacks(components, tmp_path):
    job = "import ctypes as c; d = c.CDLL('libcuda.so.1'); d.cuInit(0); "
    job += "d.cuDevicePrimaryCtxRetain(c.byref(c.c_long()), 0)"
    answers = set()
    for python in components.glob("python-*/bin/python"):
        traces = tmp_path / python.parent.parent.name
        on_device(ANALYZER, "run", "-o", traces, python, "-c", job, check=True)
        stacks = {row["key"]: row["value"] for row in records(traces, "property")}["python.stacks"]
        assert ("unseen: Python's lines" in doctor(tmp_path, "--python", python)[1]) == (stacks == "no"), python
        answers.add(stacks)
    assert answers == {"yes", "no"}


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (None, "cannot be examined (exit status 127"),
        (
            'case $LD_PRELOAD in *libgraphwatch*) kill -SEGV $$;; esac; echo "{}"',
            "fails under the shim, and not without it",
        ),
        ('echo "{}"', "it does not load the shim"),
    ],
)
def test_doctor_finds_a_python_that_cannot_be_recorded(tmp_path, script, words):
    if script:
        (tmp_path / "python").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "python").chmod(0o755)
    status, text = doctor(tmp_path, "--python", tmp_path / "python")
    assert status == 1 and words in text, text


def test_doctor_finds_a_shim_that_is_missing_or_broken(tmp_path):
    program = shutil.copy(ANALYZER, tmp_path)
    assert "problem shim: libgraphwatch.so is neither in" in doctor(tmp_path, program=program)[1]
    assert on_device(program, "--lib").returncode == on_device(program, "run", "true").returncode == 2
    (tmp_path / SHIM.name).write_text("not a library")
    assert f"problem shim: {tmp_path / SHIM.name} does not load. ERROR: ld.so" in doctor(tmp_path, program=program)[1]


def test_doctor_tries_the_output_folder(tmp_path):
    (tmp_path / "file").touch()
    assert "file/traces: no file can be made there: Not a directory" in doctor(tmp_path, "-o", "file/traces")[1]
    assert doctor(tmp_path, env=NO_PYTHON | {"GRAPHWATCH_OUTPUT": "/proc/traces"})[0] == 1
    assert "problem output: ulimit -f" in doctor(tmp_path, before=[shutil.which("prlimit"), "--fsize=9000"])[1]
    status, text = doctor(tmp_path, "-o", "%h/%q{NOT_SET}")
    assert status == 0 and f"/{os.uname().nodename}/NOT_SET can be written" in text and "NOT_SET is not set" in text


@pytest.mark.parametrize("name", ["with space", "with:colon", "naïve 名前", "100% $LIB"])
def test_awkward_folders_work(tmp_path, name):
    folder = tmp_path / name
    folder.mkdir()
    program, job, _ = (shutil.copy(file, folder) for file in (ANALYZER, ADJUSTABLE, SHIM))
    environment = {"HOME": folder, "XDG_CACHE_HOME": "", "TMPDIR": tmp_path}
    result = on_device(program, "run", "--check", "--junit", "out.xml", job, "again=1", cwd=folder, env=environment)
    assert result.returncode == 1 and "adjustable.c:" in result.stdout and (folder / "out.xml").exists()
    (folder / "baseline.json").write_text(graphwatch("check", "--json", folder / "graphwatch-traces").stdout)
    assert check("--baseline", folder / "baseline.json", folder / "graphwatch-traces").status == 0
    shim = on_device(program, "--lib", env=environment).stdout.strip()
    assert Path(shim).resolve() == folder / SHIM.name
    assert subprocess.run(["grep", "-q", SHIM.name, "/proc/self/maps"], env={"LD_PRELOAD": shim}).returncode == 0


def test_the_shim_is_not_linked_from_a_folder_that_others_can_write(tmp_path):
    for name in ("a b", "cache/graphwatch", "home"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "cache" / "graphwatch").chmod(0o777)
    program, _ = (shutil.copy(file, tmp_path / "a b") for file in (ANALYZER, SHIM))
    shim = on_device(program, "--lib", env={"XDG_CACHE_HOME": tmp_path / "cache", "HOME": tmp_path / "home"}).stdout
    assert shim.startswith(f"{tmp_path}/home/.cache/graphwatch/")


CONTROLS = "\x1b]0;title\x07\x1b[2J\x9b31m\r\x08"


def test_control_characters_never_reach_the_terminal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = tmp_path / f"folder{CONTROLS}"
    folder.mkdir()
    job = shutil.copy(ADJUSTABLE, folder / f"job{CONTROLS}")
    on_device(ANALYZER, "run", "-o", folder, job, "again=1", CONTROLS, env={"NCCL_DEBUG": CONTROLS}, check=True)
    next(folder.glob("*.gwt")).rename(folder / f"trace{CONTROLS}.gwt")
    saved = json.loads(graphwatch("check", "--json", recorded(tmp_path / "other", "pageable=1")).stdout)
    saved["findings"][0]["message"] = CONTROLS
    (tmp_path / "baseline.json").write_text(json.dumps(saved))
    readers = [
        line.split()[0] for line in graphwatch("--help").stdout.splitlines() if line.startswith("  ") and line.strip()
    ]
    readers = [name for name in readers if "TRACE..." in graphwatch("help", name).stdout]
    lines = [[name, folder] for name in readers] + [["diff", folder, tmp_path / "other"], ["doctor", "-o", folder]]
    lines += [["report", "--github", "--baseline", tmp_path / "baseline.json", folder], ["check", f"--{CONTROLS}"]]
    lines += [["export", "--perfetto", "-o", folder / "out", folder], ["summarize", "-o", folder / "to", folder]]
    output = b"".join(at_a_terminal(*line, **NO_PYTHON) for line in lines)
    (folder / f"rubbish{CONTROLS}.gwt").symlink_to("nowhere")
    output += at_a_terminal("check", folder)
    text = output.decode().replace("\r\n", " ")
    assert text.count("]0;title") >= 8
    assert {character for character in text if character < " " or "\x7f" <= character < "\xa0"} == set()
