"""--baseline and --fail-on: what fails the gate."""

import functools
import json

import pytest
from gate_harness import recorded
from harness import check, graphwatch
from stored import stored_trace


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return functools.cache(lambda settings: recorded(tmp_path_factory.mktemp("run"), settings))


@pytest.fixture
def baseline_of(run, tmp_path):
    def save(settings, *options):
        path = tmp_path / "baseline.json"
        path.write_text(graphwatch("check", "--json", *options, run(settings)).stdout)
        return path

    return save


def standings(result):
    return [(finding["rule"], finding["baseline"], finding["fails"]) for finding in result.alarms]


LOOP, LEAK = "unbounded-rerecord", "memory-growth"


@pytest.mark.parametrize(
    ("before", "now", "status", "expected"),
    [
        ("", "", 0, []),
        ("", "steps=300", 0, []),
        ("", "steps=20", 0, []),
        ("", "again=1", 1, [(LOOP, "new", True)]),
        ("again=1", "again=1", 0, [(LOOP, "known", False)]),
        ("again=1", "again=1 steps=200", 0, [(LOOP, "known", False)]),
        ("again=1", "again=2", 1, [(LOOP, "worse", True)]),
        ("again=1", "again=2 steps=25", 1, [(LOOP, "worse", True)]),
        ("again=2", "again=1", 0, [(LOOP, "known", False)]),
        ("again=1", "again=1 pageable=1", 0, [(LOOP, "known", False), ("pageable-copy", "new", False)]),
        ("", "leak=2", 1, [(LEAK, "new", True)]),
        ("leak=2", "leak=2 steps=120", 0, [(LEAK, "known", False)]),
        ("leak=2", "leak=4 mib=2 steps=50", 1, [(LEAK, "worse", True)]),
        ("leak=2", "leak=2 mib=400", 1, [(LEAK, "known", False), ("regression", "new", True)]),
    ],
)
def test_only_what_got_worse_fails(run, baseline_of, before, now, status, expected):
    result = check("--baseline", baseline_of(before), run(now))
    assert (result.status, standings(result)) == (status, expected), result.text


@pytest.mark.parametrize(
    ("before", "now", "options", "cause", "words"),
    [
        ("graphs=4", "graphs=5", [], "recordings", "5 recordings in one process, and the baseline has 4"),
        ("graphs=4", "graphs=5", ["--tolerance", "25%"], None, "pass"),
        ("graphs=4", "graphs=3", [], None, "pass"),
        ("mib=100", "mib=120", [], "allocated", "peaks at 124 MiB, and in the baseline at 104 MiB"),
        ("mib=100", "mib=106", [], None, "pass"),
        ("mib=100", "mib=106", ["--tolerance=0"], "allocated", "peaks at 110 MiB"),
        ("mib=100", "mib=120", ["--ignore", "regression"], None, "1 ignored"),
        ("eager=0", "eager=1", [], "coverage", "50% of the kernels run in graphs, and in the baseline 100%"),
        ("eager=0", "eager=1 graphs=0", ["--allow-no-graphs"], "coverage", "0% of the kernels"),
        ("eager=1 graphs=0", "eager=0", [], None, "pass"),
    ],
)
def test_totals_are_compared(run, baseline_of, before, now, options, cause, words):
    result = check("--baseline", baseline_of(before), *options, run(now))
    found = [(alarm["rule"], alarm["cause"]) for alarm in result.alarms]
    assert (result.status, found) == ((1, [("regression", cause)]) if cause else (0, [])), result.text
    assert words in result.text


def test_known_findings_take_a_line_and_cured_ones_are_named(run, baseline_of):
    baseline = baseline_of("again=1")
    known, verdict = check("--baseline", baseline, run("again=1")).text.splitlines()
    assert known.startswith(f"known: error[{LOOP}]") and verdict.startswith("pass: no new findings, 1 known")
    cured = check("--baseline", baseline, run(""))
    assert cured.text.startswith(f"gone: {LOOP}: ") and len(cured.json["gone"]) == 1
    worse = check("--baseline", baseline, run("again=2")).text
    assert "worse: recordings: 120 in 60 steps, and in the baseline 60 in 60 steps" in worse


@pytest.mark.parametrize(
    ("change", "standing"),
    [
        ({"line": 900}, "known"),
        ({"file": "/another/checkout/adjustable.c"}, "known"),
        ({"file": "other.c"}, "new"),
        ({"function": "other"}, "new"),
    ],
)
def test_a_finding_is_known_by_its_file_and_function(run, baseline_of, change, standing):
    path = baseline_of("again=1")
    saved = json.loads(path.read_text())
    for location in saved["findings"][0]["locations"]:
        location |= change
    path.write_text(json.dumps(saved))
    assert check("--baseline", path, run("again=1")).alarms[0]["baseline"] == standing


def test_summaries_are_compared_as_their_traces_are(run, baseline_of, tmp_path):
    traces, baseline = run("again=2 mib=200"), baseline_of("again=1")
    assert graphwatch("summarize", "-o", tmp_path / "summaries", traces).returncode == 0
    expected = [(LOOP, "worse", True), ("regression", "new", True)]
    for source in (traces, tmp_path / "summaries"):
        assert standings(check("--baseline", baseline, source)) == expected


def test_a_cold_compiler_cache_is_no_regression(tmp_path):
    """Of these two runs on a real GPU, the first found Inductor's cache empty."""
    cold, warm = stored_trace("fsdp-losses", tmp_path), stored_trace("fsdp-own-pool", tmp_path)
    saved = check(warm).json
    assert [document["processes"][0]["autotuned"] for document in (check(cold).json, saved)] == [True, False]
    for autotuned, severity in [(False, "note"), (True, "error")]:
        saved["processes"][0]["autotuned"] = autotuned
        (tmp_path / "baseline.json").write_text(json.dumps(saved))
        findings = check("--baseline", tmp_path / "baseline.json", cold).json["findings"]
        assert {finding["severity"] for finding in findings if finding["rule"] == "regression"} == {severity}


def test_a_baseline_waives_no_doubt(run, baseline_of):
    assert check("--baseline", baseline_of("graphs=0 eager=1"), run("graphs=0 eager=1")).status == 3
    leaking = "graphs=0 eager=1 leak=2"
    assert check("--baseline", baseline_of(leaking), run(leaking)).status == 3


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_baseline_saved_on_windows_reads_the_same(run, baseline_of, encoding):
    path = baseline_of("again=1 pageable=1")
    path.write_text(path.read_text().replace("pageable host", "naïve 𝛑 pageable host"))
    expected = check("--baseline", path, run("again=1"))
    assert "naïve 𝛑" in expected.text
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert check("--baseline", path, run("again=1")) == expected


def test_a_baseline_in_utf_16_is_named_as_that(run, baseline_of):
    path = baseline_of("again=1")
    path.write_bytes(path.read_text().encode("utf-16"))
    result = graphwatch("check", "--baseline", path, run("again=1"))
    assert result.returncode == 2 and "UTF-16" in result.stderr


def test_a_baseline_may_come_through_a_pipe(run, baseline_of):
    saved = baseline_of("again=1").read_text()
    assert graphwatch("check", "--baseline", "/dev/stdin", run("again=1"), input=saved).returncode == 0


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (None, "No such file"),
        ("", "the file is empty"),
        ("pass: no findings", "not JSON: line 1"),
        ('{"verdict": "pass",\n"findings": [', "not JSON: line 2"),
        ("[]", "not that of check"),
        ('{"processes": [{"steps": 1}]}', "not that of check"),
        ('{"verdict": "pass", "findings": [3], "processes": [{"steps": 1}]}', 'no number "recordings"'),
    ],
)
def test_a_bad_baseline_is_explained(run, tmp_path, contents, message):
    path = tmp_path / "baseline.json"
    if contents is not None:
        path.write_text(contents)
    result = graphwatch("check", "--baseline", path, run(""))
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr and "check --json" in result.stderr


@pytest.mark.parametrize(
    ("settings", "statuses"),
    [("", [0, 0, 0]), ("eager=30", [0, 0, 1]), ("pageable=1", [0, 1, 1]), ("again=1", [1, 1, 1])],
)
def test_fail_on_sets_the_least_severity_that_fails(run, settings, statuses):
    assert [check("--fail-on", level, run(settings)).status for level in ("error", "warning", "note")] == statuses


def test_fail_on_spares_what_is_known_or_ignored(run, baseline_of):
    warned = ["--fail-on", "warning", run("pageable=1")]
    assert "fail: 1 warning, under --fail-on" in check(*warned).text
    assert check("--ignore", "pageable-copy", *warned).status == 0
    assert check("--baseline", baseline_of("pageable=1"), *warned).status == 0
    assert check("--baseline", baseline_of("graphs=2"), *warned).status == 1
