"""diff, the HTML report and the Perfetto export on garbled traces, under the sanitizers."""

import json
import random
import re

from shim_harness import run
from test_traces import FIRST_CHUNK_FLAGS_AT, garble, patched, read


def test_garbled_records_never_crash_a_view(tmp_path):
    (whole,) = run(tmp_path / "job", "steady", "rerecord=1", "shapes=3", "reduced=8", "reduced_in_graph=8").files
    unsealed = patched(whole.read_bytes(), FIRST_CHUNK_FLAGS_AT, 2)
    garbled, page = tmp_path / "garbled.gwt", tmp_path / "report.html"
    commands = [
        ["diff", "--json", whole],
        ["diff", "--recordings", "1,2"],
        ["report", "--html", page],
        ["export", "--perfetto", "-o", tmp_path / "job.pftrace"],
    ]
    generator, verdicts = random.Random(6), set()
    for attempt in range(80):
        garbled.write_bytes(garble(unsealed, generator))
        command = commands[attempt % len(commands)]
        result = read(*command, garbled)
        assert "\x1b" not in result.stdout
        if "--json" in command:
            verdicts.add(json.loads(result.stdout)["verdict"])
        if "--html" in command:
            assert json.loads(re.search(r'id="data">(.*?)</script>', page.read_text())[1])["processes"]
    assert len(verdicts) > 1
