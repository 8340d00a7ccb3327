"""Small files that are made to cost much, each read with 1 GB of address space and 10 s of processor time."""

import json
import os
import string
from resource import RLIMIT_AS, RLIMIT_CPU, setrlimit

import pytest
from crafted_traces import Crafted, number
from fuzz_harness import COMMAND_LINES
from harness import ROOT, graphwatch

SOMEWHERE, LARGEST_ID = 1 << 32, (1 << 24) - 1
MANUAL = (ROOT / "docs" / "limits.md").read_text()


def set_caps():
    setrlimit(RLIMIT_AS, (10**9, 10**9))
    setrlimit(RLIMIT_CPU, (10, 10))


def capped(*arguments, **options):
    return graphwatch(*arguments, preexec_fn=set_caps, **options)


def assert_refused(result, path, limit):
    assert result.returncode == 2, result.stderr
    assert result.stderr.startswith(f"graphwatch: {path}: refused: it passes the limit of "), result.stderr
    assert limit in result.stderr


def with_frame():
    return Crafted().add("python_frame", id=1, file="job.py", line=1)


def stack_of(frames):
    trace = Crafted()
    for frame in range(1, frames + 1):
        trace.add("python_frame", id=frame, caller=frame - 1, file="job.py", line=frame)
    return trace.add("allocate", address=SOMEWHERE, size=1, stack=frames)


def properties(count):
    trace = Crafted()
    for _ in range(count):
        trace.add("property", key="key", value="value")
    return trace


def string_of(length):
    return Crafted().add("string", id=1, text="x" * length)


def id_of(value):
    return Crafted().add("tensor_alloc", site=value, address=SOMEWHERE)


@pytest.mark.toolchain  # for the checksum's library
@pytest.mark.parametrize(
    ("craft", "limit", "unit"),
    [
        (stack_of, 4096, "frames in a stack"),
        (properties, 16384, "properties"),
        (string_of, 16384, "bytes in a string"),
        (id_of, LARGEST_ID, "ids"),
    ],
)
def test_one_more_than_a_stated_limit_is_refused(craft, limit, unit, tmp_path):
    path = tmp_path / "job.gwt"
    at_limit = capped("check", craft(limit).write(path, sealed=True))
    assert (at_limit.returncode, at_limit.stderr) == (3, "")
    assert_refused(capped("check", craft(limit + 1).write(path, sealed=True)), path, f"{limit:,} {unit}")
    assert f"{limit:,}" in MANUAL


def test_with_no_checksum_an_overlong_string_is_taken_for_damage(tmp_path):
    result = capped("check", string_of(16385).write(tmp_path / "job.gwt"))
    assert result.returncode == 3 and "malformed record" in result.stderr


def test_deep_json_is_refused(tmp_path):
    path = tmp_path / "job.gws"
    path.write_text("[" * 100_000)
    assert_refused(capped("check", path), path, "2048 levels of nesting")
    result = capped("check", "--baseline", path, with_frame().write(tmp_path / "job.gwt"))
    assert result.returncode == 2 and str(path) in result.stderr and "2048 levels" in result.stderr


def tables_of_nodes(recordings):
    """Each recording gets a table as long as the body, for a few bytes."""
    nodes = 20_000
    trace = with_frame().add("allocate", address=SOMEWHERE, size=1, stack=1).add("body", id=1, nodes=nodes)
    for _ in range(nodes):
        trace.add("node", kind=1)
    trace.add("node_enabled")
    for recording in range(1, recordings + 1):
        trace.add("node_address", node=nodes - 1, address=SOMEWHERE)
        trace.add("instantiate", recording=recording, body=1, stack=1)
    return trace


def updates_of_collectives(updates):
    """Each update goes through all the collectives of the capture."""
    trace = with_frame().add("communicator", handle=1, identity=1, size=2).add("capture_begin", capture=1, stack=1)
    for _ in range(20_000):
        trace.add("collective", call="ncclAllReduce", communicator=1, count=1, capture=1)
    trace.add("instantiate", recording=1, capture=1, stack=1)
    for _ in range(updates):
        trace.add("update", recording=1, capture=1)
    return trace


@pytest.mark.parametrize("craft", [tables_of_nodes, updates_of_collectives])
@pytest.mark.slow
def test_short_records_that_use_a_large_graph_again_and_again_are_refused(craft, tmp_path):
    path = tmp_path / "job.gwt"
    assert capped("check", craft(100).write(path)).stderr == ""
    assert craft(20_000).write(path).stat().st_size < 1 << 20
    assert_refused(capped("check", path), path, "uses of graph nodes and captured calls")


def test_the_user_can_lift_the_limits(tmp_path):
    for trace in (stack_of(5000), tables_of_nodes(500)):
        path = trace.write(tmp_path / "job.gwt")
        assert "GRAPHWATCH_NO_LIMITS=1" in capped("check", path).stderr
        lifted = capped("report", path, env=os.environ | {"GRAPHWATCH_NO_LIMITS": "1"})
        assert (lifted.returncode, lifted.stderr) == (0, "")


def substitution(index):
    """How a mangled name refers to its own part with this index, from 1 up."""
    digits, index, spelled = string.digits + string.ascii_uppercase, index - 1, ""
    while index or not spelled:
        index, digit = divmod(index, len(digits))
        spelled = digits[digit] + spelled
    return f"S{spelled}_"


def launch_kernel(name):
    trace = with_frame().add("kernel", id=1, name=name).add("body", id=1, nodes=1).add("node", kernel=1)
    return trace.add("instantiate", recording=1, body=1, stack=1).add("launch", recording=1, stack=1)


def a_name_that_doubles():
    return launch_kernel("_Z1f1AIiiE" + "".join(f"S_I{substitution(part) * 2}E" for part in range(1, 60)))


def a_name_that_fills_the_stack():
    return launch_kernel("_Z1fIiEv1BI" + "S_IE" * 500 + "E1CI" + "RT_" * 670 + "E" + substitution(502))


def the_largest_ids():
    trace = with_frame().add("tensor_site", id=1, stack=LARGEST_ID, size=1).add("node_origin", node=1 << 40)
    for record in ("string", "python_frame", "tensor_site", "kernel", "body"):
        trace.add(record, id=LARGEST_ID)
    trace.add("allocate", address=SOMEWHERE, size=1, stack=LARGEST_ID).add("tensor_alloc", site=1, address=SOMEWHERE)
    return trace.add("instantiate", recording=1 << 60, stack=LARGEST_ID).add("launch", recording=1 << 60)


def the_largest_job():
    trace = with_frame().add("property", key="world_size", value="2000000000").add("property", key="rank", value="5")
    return trace.add("join_begin", call="ncclCommInitRank", rank=5, size=(1 << 31) - 1).add("launch", pause=1 << 40)


@pytest.mark.parametrize("craft", [a_name_that_doubles, a_name_that_fills_the_stack, the_largest_ids, the_largest_job])
@pytest.mark.slow
def test_what_only_claims_to_be_large_is_simply_read(craft, tmp_path):
    (tmp_path / "job").mkdir()
    os.link(craft().write(tmp_path / "job" / "0.gwt"), tmp_path / "first")
    os.link(tmp_path / "first", tmp_path / "last")
    (tmp_path / "baseline.json").write_text(capped("check", "--json", tmp_path / "job").stdout)
    for line in " ; ".join(COMMAND_LINES).split(" ; "):
        result = capped(*line.split(), cwd=tmp_path)
        assert result.returncode in range(4), (line, result.stderr)
        assert "refused" not in result.stderr and "out of memory" not in result.stderr, line


def test_a_summary_of_a_long_loop_is_small_and_quick(tmp_path):
    """Such a summary can be a real one. Both ranks make a trillion calls, and then one differs."""
    calls = 10**12
    for rank in range(2):
        trace = with_frame().add("property", key="rank", value=str(rank))
        trace.add("communicator", handle=1, identity=1, rank=rank, size=2)
        trace.add("collective", call="ncclAllReduce", communicator=1, count=8, stack=1)
        trace.write(tmp_path / f"{rank}.gwt", pid=rank + 1)
    assert graphwatch("summarize", "-o", tmp_path / "summary", tmp_path).returncode == 0
    (path,) = (tmp_path / "summary").iterdir()
    summary = json.loads(path.read_text())
    for rank, process in enumerate(summary["processes"]):
        code = b"".join(map(number, [0, 0, 8, 0, 0, 8, calls - 2, 0, 9 + rank, 0]))
        letters = "".join(chr(ord("a") + half) for byte in code for half in divmod(byte, 16))
        process["nccl"]["members"][0]["lanes"][0] |= {"code": letters, "length": calls + 1, "hash": rank}
    path.write_text(json.dumps(summary))
    assert f"differ in size at collective {calls + 1:,}" in capped("check", path).stdout
    assert f"1-{calls:,}" in capped("ranks", "--all", path).stdout
