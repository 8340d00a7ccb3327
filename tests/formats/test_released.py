"""What releases wrote still opens whole, and means the same.

For each stored trace, tests/released has the output of `check --json` and a summary of each rank. Release f40b4b1 wrote
those of trace versions 1 and 2, with summaries of version 1. Those of trace version 3 have summaries of version 2.
"""

import json
import os
import re

import pytest
from harness import ROOT, check, graphwatch
from ranks_harness import IMPATIENT, without_parting
from stored import NAMES, RELEASED, stored_summaries, stored_traces

REWORDED = {"at this pace": "at this rate", "steady pace": "steady rate", "reckoned": "estimated"}
REWORDED |= {"leaks and stale addresses are judged": "stale addresses are judged"}
# The release counted the last step of one loop and the first of the next as one.
MISCOUNTED = {"fault-through-struct": (39, 40)}
# The layouts of reductions, concatenations and strided kernels have become known.
UNCHECKABLE = {"whole-step": (19, 14)}
BUDGETS = ["--max-recordings", 100, "--no-recordings-after", 10, "--max-memory", "1MiB", "--max-growth", "100B"]


def reworded(text):
    """Also drops quoted source lines, which appear only if this machine has a file at the recorded path."""
    text = re.sub(r'(\.py:\d+)  .*"', r'\1"', text)
    return re.sub("|".join(REWORDED), lambda old: REWORDED[old[0]], text)


def verdict_on(files, *options):
    """As the release was asked: in the files' own folder, and in UTC. What has been added since is left out."""
    options = [*options, *IMPATIENT * (len(files) > 1), *(file.name for file in files)]
    result = graphwatch("check", "--json", *options, cwd=files[0].parent, env=os.environ | {"TZ": "UTC"})
    assert result.stderr == ""
    verdict = without_parting(reworded(result.stdout))
    verdict["doubts"] = [doubt for doubt in verdict["doubts"] if "pass --allow-unfinished" not in doubt]
    assert verdict.pop("exceptions") == []
    for finding in verdict["findings"]:
        finding.pop("since_step", None)
        assert finding.pop("tensors") == []
        if finding["rule"] == "out-of-memory":
            finding["details"] = [line for line in finding["details"] if line["label"] not in ("spare", "gain")]
            finding.pop("missing_bytes", None), finding.pop("cure_bytes", None)
    return verdict


def corrected(name, text):
    text = text.replace(*(f'"uncheckable_kernels": {count},' for count in UNCHECKABLE.get(name, (0, 0))))
    old, new = MISCOUNTED.get(name, (0, 0))
    return re.sub(rf'(step |"steps": |  ){old}\b(?!\.)', rf"\g<1>{new}", text)


def released_verdict(name, from_traces=True):
    text = reworded((RELEASED / name / "check.json").read_text())
    return json.loads(corrected(name, text) if from_traces else text)


@pytest.mark.parametrize("name", NAMES)
def test_a_trace_gets_the_verdict_that_its_release_gave(name, tmp_path):
    assert verdict_on(stored_traces(name, tmp_path)) == released_verdict(name)


@pytest.mark.parametrize("name", NAMES)
def test_released_summaries_say_what_their_traces_do(name, tmp_path):
    traces, summaries = stored_traces(name, tmp_path), stored_summaries(name, tmp_path)
    assert verdict_on(summaries) == released_verdict(name, from_traces=False)
    assert (
        corrected(name, graphwatch("ranks", "--all", *summaries).stdout) == graphwatch("ranks", "--all", *traces).stdout
    )


def test_a_released_summary_keeps_its_budgets(tmp_path):
    traces, summaries = stored_traces("version-2-fsdp", tmp_path), stored_summaries("version-2-fsdp", tmp_path)
    verdict = verdict_on(summaries, *BUDGETS)
    assert verdict == verdict_on(traces, *BUDGETS)
    assert {"recording-budget", "memory-budget"} <= {finding["rule"] for finding in verdict["findings"]}


@pytest.mark.parametrize("name", NAMES)
def test_a_released_baseline_knows_every_finding(name, tmp_path):
    verdict = verdict_on(stored_traces(name, tmp_path), "--baseline", RELEASED / name / "check.json")
    known = ["known"] * len(released_verdict(name)["findings"])
    assert ([finding["baseline"] for finding in verdict["findings"]], verdict["gone"]) == (known, [])


def summarize_each(traces, folder):
    for trace in traces:
        assert graphwatch("summarize", "-o", folder, trace.name, cwd=trace.parent).returncode == 0
    return sorted(folder.iterdir())


@pytest.mark.parametrize("name", NAMES)
def test_todays_summaries_fold_into_the_same_verdict(name, tmp_path):
    summaries = summarize_each(stored_traces(name, tmp_path), tmp_path / "summaries")
    assert verdict_on(summaries) == released_verdict(name)


def test_summaries_of_two_releases_fold_into_one_finding(tmp_path):
    old, _ = stored_summaries("version-2-fsdp", tmp_path / "summaries")
    summarize_each(stored_traces("version-2-fsdp", tmp_path)[1:], old.parent)
    (old.parent / "rank1.gws").unlink()
    (finding,) = check(old.parent).alarms
    assert (finding["rule"], finding["ranks"]) == ("unbounded-rerecord", [0, 1])


def keys_of(node, path=""):
    if isinstance(node, dict):
        return {found for key, value in node.items() for found in {f"{path}/{key}", *keys_of(value, f"{path}/{key}")}}
    return {found for item in node for found in keys_of(item, path)} if isinstance(node, list) else set()


def test_a_summary_is_written_with_the_keys_that_were_released(tmp_path):
    released, _ = stored_summaries("version-3-fsdp", tmp_path)
    (todays,) = summarize_each(stored_traces("version-3-fsdp", tmp_path)[:1], tmp_path / "summaries")
    assert keys_of(json.loads(released.read_text())) - keys_of(json.loads(todays.read_text())) == set()


def test_no_key_of_a_figure_a_subject_or_advice_comes_or_goes_unnoticed():
    """Summaries hold these. A new one is added to the list, and none may be taken from it."""
    code = "".join(path.read_text() for path in (ROOT / "analyzer").rglob("*") if path.suffix in (".c", ".h", ".def"))
    code = re.sub(r'\nTENSOR_(SUBJECT\(\w+, ")', r"\n\1tensor-", code)
    keys = re.findall(
        r'^(?:JSON_|TEXT_)?(FIGURE|SUBJECT|ADVICE)\(\w+, "([^"]+)"', code.replace("\nEDIT(", "\nADVICE("), re.MULTILINE
    )
    assert {f"{kind.lower()} {key}" for kind, key in keys} == set((RELEASED / "keys.txt").read_text().splitlines())
