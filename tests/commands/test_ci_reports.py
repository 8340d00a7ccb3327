"""JUnit XML and GitHub's annotations and job summary, read back as their consumers read them."""

import json
import re
import shutil
import sys
from urllib.parse import unquote

import pytest
from gate_harness import SOURCE, on_device, recorded
from harness import ANALYZER, PROGRAMS, ROOT, check, graphwatch, source_of, tagged_line
from shim_harness import run

# A machine with a GPU may have only PyTorch and pytest.
pytestmark = pytest.mark.toolchain

INPUT_LINE = tagged_line(SOURCE, "input").split(":")[1]
AWKWARD_NAME = 'a, b: 5% <é> & "c" ```\x1b[31m\uffff.py'
# Python by itself is enough to give a finding a file with any name.
LOOP_IN_PYTHON = """\
import ctypes
cuda, handle = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p
context, stream, graph, executable, buffer = handle(), handle(), handle(), handle(), handle()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
cuda.cuStreamCreate(ctypes.byref(stream), 1), cuda.cuMemAlloc_v2(ctypes.byref(buffer), 64)
for step in range(60):
    cuda.cuStreamBeginCapture_v2(stream, 0)
    cuda.cuMemsetD8Async(buffer, 0, ctypes.c_size_t(64), stream)
    cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
    cuda.cuGraphInstantiateWithFlags(ctypes.byref(executable), graph, ctypes.c_uint64(0))
    cuda.cuGraphLaunch(executable, stream)
"""


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    return recorded(tmp_path_factory.mktemp("faulty"), "again=1 pageable=1")


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    (folder / AWKWARD_NAME).write_text(LOOP_IN_PYTHON)
    assert on_device(ANALYZER, "run", "python", AWKWARD_NAME, cwd=folder).returncode == 0
    return folder


def junit(path, *arguments):
    from junitparser import JUnitXml

    result = on_device(ANALYZER, *arguments, "--junit", path, cwd=ROOT)
    (suite,) = JUnitXml.fromfile(str(path))
    stated = (suite.tests, suite.failures, suite.errors, suite.skipped)
    suite.update_statistics()
    assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped)
    return result, {case.name: case for case in suite}


def results(cases):
    return {name: type(case.result[0]).__name__ for name, case in cases.items() if case.result}


def annotations(output):
    found = re.findall(r"^::(error|warning|notice) (.*?)::(.*)$", output, re.M)
    return [
        {"level": level, "message": unquote(message)}
        | {key: unquote(value) for key, value in (pair.split("=", 1) for pair in properties.split(","))}
        for level, properties, message in found
    ]


def test_junit_has_a_case_for_every_rule(faulty, tmp_path):
    result, cases = junit(tmp_path / "new folder" / "graphwatch.xml", "check", faulty)
    assert (result.returncode, result.stdout) == (1, graphwatch("check", faulty).stdout)
    assert list(cases) == [line.split()[0] for line in graphwatch("explain").stdout.splitlines()] + ["conclusive"]
    assert results(cases) == {"unbounded-rerecord": "Failure"}
    (failure,) = cases["unbounded-rerecord"].result
    assert failure.type == "moved-input" and failure.message in failure.text and failure.text in result.stdout
    assert cases["pageable-copy"].system_out in result.stdout


def test_junit_follows_the_policy(faulty, tmp_path):
    path, baseline = tmp_path / "out.xml", tmp_path / "baseline.json"
    assert results(junit(path, "report", "--fail-on=warning", faulty)[1])["pageable-copy"] == "Failure"
    baseline.write_text(graphwatch("check", "--json", faulty).stdout)
    assert set(results(junit(path, "check", "--baseline", baseline, faulty)[1]).values()) == {"Skipped"}


def test_an_inconclusive_run_is_green_nowhere(tmp_path):
    result, cases = junit(tmp_path / "out.xml", "check", "--github", recorded(tmp_path, "graphs=0 eager=1"))
    assert (result.returncode, results(cases)) == (3, {"conclusive": "Error"})
    (annotation,) = annotations(result.stdout)
    assert annotation["level"] == "error" and "no graph launch" in annotation["message"]


def test_junit_is_not_written_over_a_trace(faulty, tmp_path):
    trace = shutil.copy(next(faulty.glob("*.gwt")), tmp_path / "copy.gwt")
    result = graphwatch("check", "--junit", trace, faulty)
    assert result.returncode == 2 and "will not write over" in result.stderr
    assert graphwatch("check", trace).returncode == 1
    assert "cannot write /dev/full" in graphwatch("check", "--junit", "/dev/full", faulty).stderr


def test_annotations_are_on_the_guilty_lines(faulty, tmp_path):
    summary = tmp_path / "summary.md"
    summary.write_text("an earlier step\n")
    result = on_device(
        ANALYZER, "check", "--github", faulty, env={"GITHUB_WORKSPACE": ROOT, "GITHUB_STEP_SUMMARY": summary}
    )
    error, warning = annotations(result.stdout)
    assert (error["level"], error["file"], error["line"]) == ("error", "tests/programs/jobs/adjustable.c", INPUT_LINE)
    assert error["title"] == "graphwatch unbounded-rerecord" and error["message"] in result.stdout
    assert (warning["level"], f"adjustable.c:{warning['line']}") == ("warning", tagged_line(SOURCE, "pageable"))
    text = summary.read_text()
    assert text.startswith("an earlier step\n## graphwatch: fail\n") and "\n| this run | 60 | 62 |" in text
    assert all(f"    {line}\n" in text for line in error["message"].splitlines())


def test_a_checkout_in_another_folder_is_annotated(faulty, tmp_path):
    def files():
        result = on_device(ANALYZER, "check", "--github", faulty, env={"GITHUB_WORKSPACE": tmp_path})
        return {annotation.get("file") for annotation in annotations(result.stdout)}

    shutil.copy(SOURCE, tmp_path)
    assert files() == {None}
    (tmp_path / "tests/programs/jobs").mkdir(parents=True)
    shutil.copy(SOURCE, tmp_path / "tests/programs/jobs")
    assert files() == {"tests/programs/jobs/adjustable.c"}


def test_annotations_leave_json_whole_and_known_findings_out(faulty, tmp_path):
    result = on_device(
        ANALYZER, "check", "--github", "--json", faulty, env={"GITHUB_STEP_SUMMARY": tmp_path / "no" / "file"}
    )
    assert (result.returncode, json.loads(result.stdout)["verdict"], len(annotations(result.stderr))) == (1, "fail", 2)
    assert "cannot write the job summary" in result.stderr
    (tmp_path / "baseline.json").write_text(result.stdout)
    assert (
        annotations(on_device(ANALYZER, "check", "--github", "--baseline", tmp_path / "baseline.json", faulty).stdout)
        == []
    )


def test_a_holder_and_an_exception_stay_text(tmp_path):
    name, summary = '<a href="x">%0A::error::`é', tmp_path / "summary.md"
    traces = run(
        tmp_path / "job", sys.executable, source_of("python_names.py"), PROGRAMS, "leaking", name, status=1
    ).traces
    (finding,) = check(traces).alarms
    assert [tensor["path"] for tensor in finding["tensors"]] == [f"holder.{name}[*]"]
    _, cases = junit(tmp_path / "out.xml", "check", traces)
    assert f"holder.{name}[*]" in cases["memory-growth"].result[0].text
    assert f"ValueError: {name}" in cases["conclusive"].result[0].message
    result = on_device(ANALYZER, "check", "--github", traces, env={"GITHUB_STEP_SUMMARY": summary})
    assert [name in annotation["message"] for annotation in annotations(result.stdout)] == [True, True]
    quoting = [line for line in summary.read_text().splitlines() if name in line]
    assert len(quoting) == 2 and all(line.startswith("    ") for line in quoting)


def test_a_holders_name_cannot_drive_the_terminal(tmp_path):
    job = run(tmp_path, sys.executable, source_of("python_names.py"), PROGRAMS, "leaking", "a\x1b[2J\rb", status=1)
    for command in (["check"], ["memory", "--at", "peak"]):
        text = graphwatch(*command, job.traces).stdout
        assert "holder.a?[2J?b" in text and "\x1b" not in text


def test_names_stay_text(awkward, tmp_path):
    shown = AWKWARD_NAME.replace("\x1b", "?")
    (awkward / shown).write_text("")
    traces, summary = awkward / "graphwatch-traces", tmp_path / "summary.md"
    _, cases = junit(tmp_path / "out.xml", "check", traces)
    assert shown.replace("\uffff", "?") in cases["unbounded-rerecord"].result[0].text
    result = on_device(ANALYZER, "check", "--github", traces, env={"GITHUB_STEP_SUMMARY": summary}, cwd=awkward)
    (annotation,) = annotations(result.stdout)
    assert (annotation["file"], annotation["line"]) == (shown, "7")
    quoting = [line for line in summary.read_text().splitlines() if shown in line]
    assert quoting and all(line.startswith("    ") for line in quoting)
