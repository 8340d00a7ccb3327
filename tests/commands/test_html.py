"""report --html, opened in headless Chromium."""

import json
import subprocess
import sys

import pytest
from harness import BUILD, PROGRAMS, ROOT, graphwatch, python, record, source_of
from ranks_harness import IMPATIENT, Ranks
from shim_harness import run
from stored import stored_trace
from views_harness import chromium_path, steady_ranks

pytestmark = [pytest.mark.toolchain, pytest.mark.slow]

LARGEST = 5_000_000
MARKUP = "<img src=x onerror=document.title='run'>"

# Where the middle mark of a row's top layer is on the screen.
MIDDLE_MARK = """name => {
    const index = view.rows.findIndex((row) => row.name.startsWith(name));
    const marks = [...placeMarks(view.rows[index].layers.at(-1), scaleOf(view.chart))];
    const [mark, left, right] = marks[marks.length >> 1];
    return { x: (left + right) / 2, y: (index + 0.5) * ROW_HEIGHT, first: mark.first };
}"""
COLOURS_DRAWN = """() => {
    const seen = new Set();
    for (const canvas of document.querySelectorAll("#chart canvas"))
        new Uint32Array(canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.buffer)
            .forEach((pixel) => seen.add(pixel));
    const pixelOf = (hex) => parseInt(`ff${hex.trim().slice(1).match(/../g).reverse().join("")}`, 16);
    const names = ["moved", "reshaped", "replay", "collective", "error", "part-0", "part-2"];
    return names.filter((name) => seen.has(pixelOf(colour(name))));
}"""
COUNTS = """() => {
    const total = (layer) => layer.marks.reduce((sum, mark) => sum + mark.count, 0);
    return Object.fromEntries(view.rows.map((row) => [row.note ? "lane" : row.name, row.layers.map(total)]));
}"""


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright  # a machine that only runs the tests on a GPU lacks it

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path())


@pytest.fixture
def report(browser, tmp_path):
    """Opens a report. Any error in the page, and any request for another file, fails the test."""
    problems, contexts = [], []

    def report(*arguments, scripts=True):
        path = tmp_path / "my reports: é" / "report.html"
        result = graphwatch("report", "--html", path, *arguments)
        assert result.returncode == 0 and path.stat().st_size < LARGEST, result.stderr
        contexts.append(browser.new_context(offline=True, java_script_enabled=scripts))
        page = contexts[-1].new_page()
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.endswith("report.html") or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield report
    for context in contexts:
        context.close()
    assert not problems


def click_middle_mark(page, row):
    mark = page.evaluate(MIDDLE_MARK, row)
    page.click("#chart", position={"x": mark["x"], "y": mark["y"]})
    return mark.get("first"), page.inner_text("#details")


def test_the_fsdp_loop(report, tmp_path):
    trace = stored_trace("fsdp-losses", tmp_path)
    page = report(trace)
    memory = "Memory of rank 0, device 0, with most in use"
    assert page.locator("section h2").all_inner_texts() == ["Findings", "Timeline", "A step of rank 0", memory, "Ranks"]
    findings = page.inner_text("#findings")
    (finding,) = json.loads(graphwatch("check", "--json", trace).stdout)["findings"]
    assert finding["message"] in findings and all(line["text"].strip() in findings for line in finding["details"])
    assert page.evaluate(COLOURS_DRAWN) == ["moved", "replay", "part-0", "part-2"]
    assert "Permission is hereby granted" in page.text_content("footer")

    whole = page.evaluate("view.range")
    page.drag_and_drop("#chart", "#chart", source_position={"x": 700, "y": 200}, target_position={"x": 750, "y": 200})
    zoomed = page.evaluate("view.chart.xAxisRange()")
    assert whole[0] < zoomed[0] < zoomed[1] < zoomed[0] + (whole[1] - whole[0]) / 10

    recording, details = click_middle_mark(page, "2 ")
    row = json.loads(graphwatch("graphs", "--json", trace).stdout)["processes"][0]["history"][recording - 1]
    assert details.startswith(f"Recording {recording}\n") and "the one before it" in details
    assert (
        f"step {row['step']}," in details
        and "train.py:22" in details
        and "_fsdp_param.py" in page.text_content("#details")
    )
    page.click("#details >> text=Later")
    assert not page.inner_text("#details").startswith(f"Recording {recording}\n")

    page.dblclick("#chart", position={"x": 700, "y": 200})
    assert page.evaluate("view.range")[0] == 0
    page.uncheck("#memory-legend >> text=graph pools")
    assert "part-2" not in page.evaluate(COLOURS_DRAWN)


def test_names_stay_text(report, tmp_path):
    hostile = f"</script><!--<script>{MARKUP}\x1b[2J"
    job = run(tmp_path / "job", "steady", "rerecord=1", "shapes=40", hostile, NCCL_DEBUG=hostile)
    page = report(job.traces)
    _, details = click_middle_mark(page, "1 ")
    assert "2 nodes of another size" in details and ">>>, was <<<" in details
    for part in (".setup", "#findings", "#labels", "#details"):
        assert MARKUP in page.text_content(part), part
    assert page.title() == "graphwatch: fail" and page.locator("img").count() == 0 and "\x1b" not in page.content()


def test_a_holder_and_an_exception_stay_text(report, tmp_path):
    job = run(tmp_path / "job", sys.executable, source_of("python_names.py"), PROGRAMS, "leaking", MARKUP, status=1)
    page = report(job.traces)
    assert all(words in page.text_content("#findings") for words in (f"holder.{MARKUP}[*]", f"ValueError: {MARKUP}"))
    assert "all tensors" in page.text_content(".memory:not(.steps)")
    assert page.title() == "graphwatch: fail" and page.locator("img").count() == 0


@pytest.mark.standin
def test_the_failure_is_drawn_with_what_pins_each_segment(report, tmp_path):
    job = record(tmp_path / "job", python("shortages.py", "two_parts"), {"SIM_MEMORY_MIB": "2048"}, status=1)
    failure, peak = report(job.traces).locator(".memory").all()
    assert "request for 1.5 GiB failed" in failure.inner_text() and "most in use" in peak.inner_text()
    pool, pinned = failure.locator(".segment").all()[:2]
    assert "pooled" in pool.get_attribute("class") and "pinned by 12.0 MiB" in failure.inner_text()
    assert pinned.bounding_box()["width"] / pool.bounding_box()["width"] == pytest.approx(6 / 7, abs=0.01)
    assert pinned.locator(".used").bounding_box()["width"] / pinned.bounding_box()["width"] == pytest.approx(
        0.02, abs=0.005
    )


def test_faults_and_collectives_are_marked(report, tmp_path):
    page = report(run(tmp_path / "collectives", "steady", "reduced=8", "nodes=100").traces)
    assert not any(severity in page.inner_text("#findings") for severity in ("error[", "warning["))
    assert page.evaluate(COUNTS) == {"phases": [2], "steps": [40], "lane": [40, 1], "collectives": [40]}
    assert "collective" in page.evaluate(COLOURS_DRAWN)
    page = report(run(tmp_path / "fault", "timed", "record", "fault", status=None).traces)
    assert "error" in page.evaluate(COLOURS_DRAWN)
    _, details = click_middle_mark(page, "faults")
    assert "timed.c:" in details and "illegal memory access" in details


def test_a_hang_is_marked(report, tmp_path):
    with Ranks(tmp_path / "job", "quitter", 3) as ranks:
        ranks.wait_until(lambda text: "never got to" in text and "ranks.c" in text, *IMPATIENT)
        page = report(*IMPATIENT, "--rank", 0, ranks.traces)
    _, details = click_middle_mark(page, "faults")
    assert details.startswith("collective-stall") and "never returned" in details and "ranks.c:" in details


def test_a_long_run_is_small_and_loses_no_count(report, tmp_path):
    settings = "steps=6000", "rerecord=1", "shapes=50", "reduced=8", "leak=512", "eager=0"
    page = report(run(tmp_path / "job", "steady", *settings).traces)
    assert page.evaluate(COUNTS) == {"phases": [2], "steps": [6000], "lane": [6000, 6000], "collectives": [6000]}
    highest = (
        "Math.max(...view.memory.parts.find((part) => !part.isRest && part.colour == 5).units) * data.bytesPerUnit"
    )
    assert page.evaluate(highest) == (5 << 20) + 6000 * 512
    page.click("#last")
    recording, details = click_middle_mark(page, "1 ")
    assert recording >= 5997 and "stands for" not in details


def test_the_least_active_groups_share_a_lane(report, tmp_path):
    page = report(run(tmp_path / "job", "steady", "other_groups=19").traces)
    lanes = page.locator("#labels .lane").all_inner_texts()
    assert len(lanes) == 16 and lanes[-1] == "5 other groups" and lanes[-2].startswith("20 ")
    assert page.evaluate(COUNTS)["lane"] == [5, 5]


def test_long_names_cannot_make_it_large(report, tmp_path):
    settings = [f"rerecord=1 shapes=900 steps=900 nodes=3 inner={'k' * 1500}{rank}" for rank in range(2)]
    assert report(steady_ranks(tmp_path / "job", settings)).locator("#chart canvas").count()


def test_the_rank_that_stands_out_comes_first(report, tmp_path):
    job = steady_ranks(tmp_path / "job", ["rerecord=1" if rank == 13 else "" for rank in range(20)])
    page = report(job)
    first = page.locator("#ranks tbody tr").first
    assert page.locator("#ranks tbody tr").count() == 20
    assert first.inner_text().startswith("rank 13") and "40" in first.locator(".unusual").all_inner_texts()
    assert page.evaluate("text(view.process.name)") == "rank 13" and "charts 8 of 20" in page.inner_text("#timeline")
    link = page.locator("#ranks a").nth(1)
    link.click()
    assert page.evaluate("text(view.process.name)") == link.inner_text()
    page.click("#ranks th >> text=process")
    assert first.inner_text().startswith("rank 0")
    assert report("--rank", 19, job).evaluate("data.processes.map((process) => process.rank)") == [19]


def test_summaries_give_findings_and_ranks(report, tmp_path):
    job = steady_ranks(tmp_path / "job", ["", "rerecord=1"])
    assert graphwatch("summarize", "-o", tmp_path / "summaries", job).returncode == 0
    page = report(tmp_path / "summaries")
    assert "unbounded-rerecord" in page.inner_text("#findings") and page.locator("#ranks tbody tr").count() == 2
    assert "summaries hold no timeline" in page.inner_text("#timeline")


def test_findings_and_ranks_need_no_scripts(report, tmp_path):
    page = report(stored_trace("shapes", tmp_path), scripts=False)
    assert "unbounded-rerecord" in page.inner_text("#findings") and "exit 0" in page.inner_text("#ranks")


def test_a_job_that_did_next_to_nothing(report, tmp_path):
    page = report(run(tmp_path / "job", "steady", "steps=0", "start_up=0").traces)
    assert page.inner_text(".verdict") == "inconclusive" and page.locator("#chart canvas").count()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--html", "shapes.gwt"], "over a trace"),
        (["--html", "."], "Is a directory"),
        (["--html", "/dev/full"], "No space left"),
        (["--html", "a.html", "--rank", "3"], "no trace of rank 3"),
        (["--rank", "0"], "needs --html"),
    ],
)
def test_bad_usage(tmp_path, arguments, words):
    trace = stored_trace("shapes", tmp_path)
    before = trace.read_bytes()
    result = graphwatch("report", *arguments, trace, cwd=tmp_path)
    assert result.returncode == 2 and words in result.stderr and trace.read_bytes() == before


def test_a_build_without_the_chart_library_says_so(tmp_path):
    subprocess.run(["cp", "-a", BUILD / "obj", tmp_path], check=True)
    command = ["make", "-s", f"BUILD={tmp_path}", "CHART_LIBRARY=/nowhere.js", tmp_path / "graphwatch"]
    build = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    command = [tmp_path / "graphwatch", "report", "--html", tmp_path / "a.html", stored_trace("shapes", tmp_path)]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    page = (tmp_path / "a.html").read_text()
    assert (
        all("libjs-dygraphs" in text for text in (build.stderr, result.stderr, page)) and "unbounded-rerecord" in page
    )
