"""pip install, from a git URL and from a wheel, and make install."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from gate_harness import ADJUSTABLE, SOURCE, on_device, recorded
from harness import ANALYZER, BUILD, ROOT, SHIM, TIMEOUT, WORKLOADS, graphwatch, python, tagged_line
from stored import stored_trace

sys.path.insert(0, str(ROOT / "packaging"))

import source_files
import toolchain

pytestmark = pytest.mark.toolchain

# Beside the tests' PyTorch, so that it is fetched once.
KEPT_TOOLCHAIN = {"GRAPHWATCH_TOOLCHAIN": str(Path(sys.prefix).parent)}
GLIBC_PARTS = ("libc.so", "libm.so", "libdl.so", "libpthread.so", "librt.so")


def succeed(*command, env=None, **options):
    environment = os.environ | {"MAKEFLAGS": ""} | (env or {})
    words = list(map(str, command))
    result = subprocess.run(words, env=environment, capture_output=True, text=True, timeout=TIMEOUT, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def install_afresh(environment, *arguments):
    succeed(sys.executable, "-m", "venv", "--without-pip", environment)
    succeed(sys.executable, "-m", "pip", "--python", environment, "install", *arguments, env=KEPT_TOOLCHAIN)
    return environment / "bin" / "graphwatch"


def commit_working_tree(folder):
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".git", "build", "tests", ".*_cache"))
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    succeed(*git, "init")
    succeed(*git, "add", ".")
    succeed(*git, "commit", "--no-gpg-sign", "--no-verify", "--message", "The working tree")
    return succeed(*git, "rev-parse", "HEAD").strip()


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """graphwatch in two fresh environments. pip keeps the wheel that it builds from a commit, so one build serves."""
    folder = tmp_path_factory.mktemp("install")
    commit = commit_working_tree(folder / "repository")
    url = f"git+file://{folder / 'repository'}@{commit}"
    from_git = install_afresh(folder / "from-git", "--cache-dir", folder / "pip", url)
    shutil.rmtree(folder / "repository")
    (wheel,) = (folder / "pip").rglob("graphwatch-*.whl")
    return {"git": from_git, "wheel": install_afresh(folder / "my wheel é", "--no-index", wheel), "file": wheel}


def diagnoses_the_fsdp2_loop(program, folder):
    loop = python("logged_losses.py", "--steps", 25, ranks=1)
    environment = {"XDG_CACHE_HOME": folder, "FAKE_WORLD_SIZE": 2}
    result = on_device(program, "run", "--check", "--", *loop, cwd=folder, env=environment)
    assert result.returncode == 1, result.stdout + result.stderr[-3000:]
    assert "error[unbounded-rerecord]" in result.stdout and "_fsdp_param.py" in result.stdout
    assert tagged_line(WORKLOADS / "logged_losses.py", "loss") in result.stdout


def is_whole(program, folder):
    environment = {"XDG_CACHE_HOME": str(folder)}
    shim = Path(succeed(program, "--lib", env=environment).strip()).resolve()
    assert shim.is_relative_to(program.parent.parent) and (shim.parent / "libunwind.so.8").exists()
    maps = succeed(program, "run", "cat", "/proc/self/maps", env=environment)
    assert str(shim) in maps
    for line in succeed("ldd", program).splitlines():
        name = line.split()[0]
        assert str(program.parent.parent) in line or name.startswith(("linux-", "/", "ld-", *GLIBC_PARTS)), line
    for file in ("man/man1/graphwatch.1", "bash-completion/completions/graphwatch", "zsh/site-functions/_graphwatch"):
        assert (program.parent.parent / "share" / file).stat().st_size


def reads_as_the_build_does(program, folder):
    """The stored traces have ATen's long kernel names, for the demangler, and a C program has DWARF."""
    stored = stored_trace("shapes", folder)
    for trace in (stored, recorded(folder / "native", "again=1")):
        for command in ("report", "graphs"):
            assert succeed(program, command, trace) == graphwatch(command, trace).stdout
    succeed(program, "report", "--html", folder / "report.html", stored)
    assert "Dygraph" in (folder / "report.html").read_text()


def build_for_old_glibc(tools, folder):
    """The stand-in driver and a program, since those in build/ need this machine's glibc."""
    flags = ["-O0", "-g", *tools.compile_flags, f"-I{source_files.provide(folder / 'sources').headers}"]
    variables = {
        "OUT": folder,
        "CC": tools.compiler,
        "CFLAGS": shlex.join(flags),
        "LDFLAGS": shlex.join(tools.link_flags),
    }
    make = ["make", "-s", "-C", ROOT / "tests" / "device"]
    succeed(*make, *(f"{name}={value}" for name, value in variables.items()), folder / "libcuda.so.1")
    include = succeed(*make, "print-cuda-include").split()
    include += ["-iquote", ROOT / "tests" / "programs"]
    succeed(tools.compiler, *flags, *include, *tools.link_flags, SOURCE, folder / "libcuda.so.1", "-o", folder / "job")
    return folder / "job"


def works_on_old_glibc(wheel, folder):
    tools = toolchain.Toolchain(Path(KEPT_TOOLCHAIN["GRAPHWATCH_TOOLCHAIN"]) / "conda-toolchain" / "prefix")
    program, job = install_afresh(folder / "old", "--no-index", wheel), build_for_old_glibc(tools, folder)
    for file in (program, job):
        succeed(tools.program("patchelf"), "--set-interpreter", tools.glibc / "ld-2.28.so", file)
    old = {"LD_LIBRARY_PATH": f"{tools.glibc}:{folder}", "PATH": str(folder)}
    doctor = succeed(program, "doctor", "--json", env=old, cwd=folder)
    checks = {(check["subject"], check["status"]): check["text"] for check in json.loads(doctor)["checks"]}
    assert checks["graphwatch", "ok"].endswith("on glibc 2.28") and ("driver", "ok") in checks
    assert "libunwind" not in doctor
    succeed(program, "run", job, "again=1", env=old, cwd=folder)
    report = succeed(program, "report", "graphwatch-traces", env=old, cwd=folder)
    assert "error[unbounded-rerecord]" in report and tagged_line(SOURCE, "input") in report


@pytest.mark.slow
def test_pip_install(installed, tmp_path):
    """One test, since each worker of a parallel run would build for itself."""
    assert "-py3-none-manylinux_2_28_" in installed["file"].name
    licences = " ".join(name for name in zipfile.ZipFile(installed["file"]).namelist() if "/licenses/" in name)
    assert [name for name in ("elfutils", "jansson", "libunwind", "uthash") if name not in licences] == []
    for route in ("git", "wheel"):
        (tmp_path / route).mkdir()
        is_whole(installed[route], tmp_path / route)
        diagnoses_the_fsdp2_loop(installed[route], tmp_path / route)
    reads_as_the_build_does(installed["wheel"], tmp_path)
    works_on_old_glibc(installed["file"], tmp_path)


def test_without_conda_forge_the_machines_own_tools_are_chosen(tmp_path, monkeypatch, capsys):
    monkeypatch.delenv("GRAPHWATCH_TOOLCHAIN", raising=False)
    monkeypatch.setenv("GRAPHWATCH_CHANNEL", (tmp_path / "no-channel").as_uri())
    assert toolchain.provide(tmp_path) is None
    assert "for this machine only" in capsys.readouterr().err


@pytest.mark.slow
def test_make_install_honours_prefix_and_destdir(tmp_path):
    stage = tmp_path / "a stage: é"
    make = ["make", "-s", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", f"DESTDIR={stage}", "PREFIX=/opt/g w"]
    succeed(*make, "--old-file=all", "install")
    prefix = stage / "opt" / "g w"
    files = {str(file.relative_to(prefix)): file.read_bytes() for file in stage.rglob("*") if file.is_file()}
    assert files == {
        "bin/graphwatch": ANALYZER.read_bytes(),
        "lib/graphwatch/libgraphwatch.so": SHIM.read_bytes(),
        "share/man/man1/graphwatch.1": graphwatch("manual").stdout.encode(),
        "share/bash-completion/completions/graphwatch": graphwatch("completion", "bash").stdout.encode(),
        "share/zsh/site-functions/_graphwatch": graphwatch("completion", "zsh").stdout.encode(),
        "share/fish/vendor_completions.d/graphwatch.fish": graphwatch("completion", "fish").stdout.encode(),
    }
    environment = {"XDG_CACHE_HOME": tmp_path}
    checked = on_device(prefix / "bin" / "graphwatch", "run", "--check", ADJUSTABLE, cwd=tmp_path, env=environment)
    assert (checked.returncode, checked.stderr) == (0, "")
    succeed(*make, "uninstall")
    assert [file for file in stage.rglob("*") if file.is_file()] == []
