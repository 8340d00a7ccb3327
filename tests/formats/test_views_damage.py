"""diff, the HTML report and the Perfetto export on garbled traces, under the sanitizers."""

import json
import random
import re

import pytest
from crafted_traces import garbled, unsealed
from harness import sanitized
from shim_harness import run


@pytest.mark.slow
def test_garbled_records_never_crash_a_view(tmp_path):
    (whole,) = run(tmp_path / "job", "steady", "rerecord=1", "shapes=3", "reduced=8", "reduced_in_graph=8").files
    trace, page = tmp_path / "garbled.gwt", tmp_path / "report.html"
    commands = [
        ["diff", "--json", whole],
        ["diff", "--recordings", "1,2"],
        ["report", "--html", page],
        ["export", "--perfetto", "-o", tmp_path / "job.pftrace"],
    ]
    generator, verdicts = random.Random(6), set()
    for attempt in range(80):
        trace.write_bytes(garbled(unsealed(whole.read_bytes()), generator))
        command = commands[attempt % len(commands)]
        result = sanitized(*command, trace)
        assert "\x1b" not in result.stdout
        if "--json" in command:
            verdicts.add(json.loads(result.stdout)["verdict"])
        if "--html" in command:
            assert json.loads(re.search(r'id="data">(.*?)</script>', page.read_text())[1])["processes"]
    assert len(verdicts) > 1
