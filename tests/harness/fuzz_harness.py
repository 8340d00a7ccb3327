"""usage: fuzz_harness.py SECONDS [LIBFUZZER_OPTION...]

Records the fuzzer's seeds, and runs it. What it learns stays in the build folder for the next run."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crafted_traces import HEADER, QUEUE_BYTES, miniature, with_queue
from harness import BUILD, PROGRAMS, ROOT, graphwatch
from ranks_harness import Ranks
from shim_harness import run
from stored import stored_summaries, stored_trace

FUZZER = BUILD / "sanitized" / "fuzz"
FILE_MARK = b"\n=file=\n"
LONGEST_INPUT = 96 << 10
COMMAND_LINES = re.findall(r'^"(.*)",$', (ROOT / "tests" / "fuzz" / "commands.def").read_text(), re.MULTILINE)
FOR_SUMMARIES = [line for line in COMMAND_LINES if re.match(r"(check|report|ranks) (?!.*base)", line)]
TIMED = {"GRAPHWATCH_GPU_TIME": 1, "GRAPHWATCH_CUPTI": PROGRAMS / "libcupti.so"}

# A job is the command line of each of its ranks.
JOBS = [
    ["loops moved", "loops shape"],
    ["loops number structure"],
    ["loops stops_late"],
    ["loops updated_for_ever die"],
    ["stale kernel_argument reused in_child_graph", "stale updated_into node_updated_into woken"],
    ["stale stream_ordered pinned_source used_word"],
    ["failed_calls host_copies stray_work patched_nodes stale_replay"],
    ["failed_calls waits kernels_on_two_streams null_store"],
    ["captures unsafe_call other_thread unjoined", "captures legacy_stream wrong_thread never_ended"],
    ["leaks plain", "leaks stream_ordered asks_too_much"],
    ["pool_habits growing"],
    ["queueing start a_few_steps die"],
    ["allocations set_up simple stream_ordered mapped registered physical_on_host captured_nodes other_devices"],
    ["graphs transfers children bodies updates destruction"],
    ["foreign_graphs branch_taken start replay update_node disable free_doomed replay"],
    ["ranges open_main set_up every_form train rerecord"],
    ["timed record replay", "timed rerecord fault"],
    ["steady scratch=4096 eager=3 reduced=8", "steady rerecord=1 shapes=3 leak=65536 reduced_in_graph=8"],
]
# Scenarios of ranks.c, each with the number of ranks and what its report says once it is stuck.
PEERS = [
    ("odd_size", 3, "collective-mismatch"),
    ("short_send", 2, "collective-mismatch"),
    ("quitter", 2, "collective-stall"),
    ("never_joins", 2, "collective-stall"),
    ("crossed", 2, "collective-stall"),
    ("keeps_executable", 2, "graph-outlives-communicator"),
    ("families", 4, None),
    ("pieces", 2, None),
    ("hoarder", 3, None),
]
CAPPED = ["rerecord", "free_middle_aged", "leak"]
STORED = ["adapter-swap", "whole-step", "shapes"]


def record_jobs(folder):
    for index, ranks in enumerate(JOBS):
        for rank, line in enumerate(ranks):
            variables = {"RANK": rank, "WORLD_SIZE": len(ranks)} | (TIMED if line.startswith("timed") else {})
            run(folder / f"job-{index}", *line.split(), status=None, **variables)
    for scenario, size, rule in PEERS:
        with Ranks(folder / scenario, scenario, size) as ranks:
            if rule:
                ranks.wait_until(lambda text, rule=rule: f"[{rule}]" in text, "--stall-after", "100ms")
            else:
                ranks.wait()
    for scenario in CAPPED:
        (trace,) = run(folder / scenario, "longrun", "30000", scenario, GRAPHWATCH_MAX_SIZE="4MiB").files
        trace.write_bytes(miniature(trace.read_bytes()))
    for name in STORED:
        stored_trace(name, folder / name)


def without_unused_space(trace):
    """A process that is killed leaves the whole of its last slot."""
    header = HEADER.unpack_from(trace)
    if len(trace) == header[3] and any(trace[-QUEUE_BYTES:]):
        return with_queue(trace)
    return trace[: len(trace.rstrip(b"\0")) + 16]


def seeds_of(job):
    """Pairs a list of files with the command lines that suit it."""
    traces = [without_unused_space(trace.read_bytes()) for trace in sorted(job.glob("*.gwt"))]
    baseline = graphwatch("check", "--json", job).stdout.encode()
    assert graphwatch("summarize", "-o", job / "summary", job).returncode == 0
    (summary,) = (job / "summary").iterdir()
    yield traces, [line for line in COMMAND_LINES if "--baseline" not in line]
    yield [*traces, baseline], [line for line in COMMAND_LINES if "--baseline" in line]
    yield [summary.read_bytes()], FOR_SUMMARIES


def write_seeds(seeds, share=1):
    """With a share above 1, each job gets only one in so many of its command lines."""
    seeds.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        record_jobs(Path(folder))
        jobs = sorted(Path(folder).iterdir())
        pairs = [(files, line) for job in jobs for files, lines in seeds_of(job) for line in lines]
        old = [stored_summaries(name, Path(folder))[0].read_bytes() for name in STORED]
        pairs += [([summary], line) for summary in old for line in FOR_SUMMARIES]
    for number, (files, line) in enumerate(pairs[::share]):
        (seeds / str(number)).write_bytes(FILE_MARK.join([bytes([COMMAND_LINES.index(line)]), *files]))


def write_words(path):
    """The names that the analyzer compares strings with, or that are keys of its JSON."""
    code = "".join(source.read_text() for source in sorted((ROOT / "analyzer").rglob("*.[ch]")))
    code = re.sub(r"#include.*", "", code)
    words = re.findall(r'"([^"\s%\\]{2,60})"', code)
    path.write_text("\n".join(sorted(set(words))))


def fuzz(folder, *options, **how):
    """Finds go to the folder, as crash-* or oom-*."""
    write_words(folder / "words")
    (folder / "corpus").mkdir(exist_ok=True)
    caps = ["-report_slow_units=600", "-malloc_limit_mb=1024", "-rss_limit_mb=2048", f"-max_len={LONGEST_INPUT}"]
    settings = [
        "-detect_leaks=0",
        "-entropic_scale_per_exec_time=1",
        "-print_final_stats=1",
        f"-artifact_prefix={folder}/",
    ]
    variables = {
        "FUZZ_WORDS": str(folder / "words"),
        "ASAN_OPTIONS": "detect_leaks=0:quarantine_size_mb=32:malloc_context_size=0",
        "UBSAN_OPTIONS": "print_stacktrace=1",
    }
    command = [FUZZER, *caps, *settings, *options, folder / "corpus", folder / "seeds"]
    return subprocess.run(command, env=variables | dict(os.environ), cwd=ROOT, **how)


if __name__ == "__main__":
    seconds, *options = sys.argv[1:]
    write_seeds(BUILD / "fuzzing" / "seeds")
    began, before = time.monotonic(), os.times()
    status = fuzz(BUILD / "fuzzing", f"-max_total_time={seconds}", *options).returncode
    used = sum(os.times()[2:4]) - sum(before[2:4])
    print(f"{'FAILED' if status else 'clean'} after {time.monotonic() - began:.0f} s, with {used:.0f} s of CPU")
    sys.exit(status != 0)
