"""Measures the size of the HTML report, and the time to write and open it. docs/html-report.md gives the method."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench import ANALYZER, BUILD, PYTHON, ROOT, children_cpu_seconds, run_loop
from playwright.sync_api import Browser, sync_playwright

ROUNDS = 5
TARGET_BYTES = 5e6
TARGET_SECONDS = 2
FIRST_FRAME = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def run_ranks(traces: Path, ranks: int, settings: str) -> None:
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(ROOT / "build" / "device"),
        "LD_PRELOAD": str(BUILD / "libgraphwatch.so"),
        "GRAPHWATCH_OUTPUT": str(traces),
        "WORLD_SIZE": str(ranks),
    }
    for rank in range(ranks):
        command = [str(BUILD / "programs" / "steady"), *settings.split()]
        subprocess.run(command, env=environment | {"RANK": str(rank)}, check=True, stderr=subprocess.DEVNULL)


JOBS: dict[str, Callable[[Path], object]] = {
    "10 million tensor events": lambda traces: run_loop(PYTHON, "long_history", traces),
    "5,000 graphs, 1 million replays": lambda traces: run_loop(PYTHON, "many_graphs", traces),
    "8 ranks, 20,000 recordings each": lambda traces: run_ranks(traces, 8, "steps=20000 rerecord=1 reduced=8"),
    "1,024 ranks, 200 steps each": lambda traces: run_ranks(traces, 1024, "steps=200 reduced=8"),
}


def seconds_to_open(browser: Browser, report: Path) -> tuple[float, float]:
    """By the clock, and in CPU time of the page's process."""
    page = browser.new_page()
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    page.goto(report.as_uri())
    milliseconds = float(page.evaluate(FIRST_FRAME))
    metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
    if not page.locator("#chart canvas").count():
        sys.exit("bench: the report has no chart")
    page.close()
    return milliseconds / 1000, metrics["ProcessTime"]


def measure(browser: Browser, title: str, folder: Path) -> None:
    JOBS[title](folder / "traces")
    report = folder / "report.html"
    before = children_cpu_seconds()
    subprocess.run([ANALYZER, "report", "--html", report, folder / "traces"], check=True, stdout=subprocess.DEVNULL)
    writing, size = children_cpu_seconds() - before, report.stat().st_size
    opening, cpu = map(median, zip(*(seconds_to_open(browser, report) for _ in range(ROUNDS)), strict=True))
    traces = sum(trace.stat().st_size for trace in (folder / "traces").iterdir())
    met = "met" if size < TARGET_BYTES and opening < TARGET_SECONDS else "MISSED"
    print(f"{title:34}{traces / 1e6:8.1f}{size / 1e6:9.2f}{writing:9.1f}{opening:8.2f}{cpu:8.2f}   {met}", flush=True)


def main() -> None:
    print(f"{'report --html':34}{'trace MB':>8}{'page MB':>9}{'write s':>9}{'open s':>8}{'CPU s':>8}")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium") or shutil.which("google-chrome"))
        for title in JOBS:
            with tempfile.TemporaryDirectory() as folder:
                measure(browser, title, Path(folder))


if __name__ == "__main__":
    main()
