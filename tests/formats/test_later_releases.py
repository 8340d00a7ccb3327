"""Traces from a shim that knows more records and fields than this analyzer, or fewer."""

import pytest
from crafted_traces import LAYOUTS, QUEUE_BYTES, QUEUED_EVENT, Crafted, with_queue
from harness import check, graphwatch, records, sanitized

pytestmark = pytest.mark.toolchain  # for the checksum's library

SOMEWHERE = 1 << 32
NEW_TAG = 250
NEW_FIELDS = [("NUMBER", "amount"), ("ADDRESS", "place"), ("TEXT", "remark"), ("HANDLE", "thing")]
NEW_VALUES = {"amount": 1 << 50, "place": 0x7000_0000_0123, "remark": "\0\1 any bytes", "thing": 0xABCDEF}
WITH_NEW_RECORD = LAYOUTS | {"novelty": (NEW_TAG, NEW_FIELDS)}
WITH_NEW_FIELDS = {name: (tag, fields + NEW_FIELDS) for name, (tag, fields) in LAYOUTS.items()}


def leaking_job(path, layouts):
    """It uses whatever the layouts have added."""
    trace = Crafted(layouts)

    def add(record, **values):
        if "novelty" in layouts:
            trace.add("novelty", pause=2, **NEW_VALUES)
        known = {name for _, name in layouts[record][1]}
        values = {name: value for name, value in (values | NEW_VALUES).items() if name in known}
        trace.add(record, pause=1 if "novelty" in layouts else 3, **values)

    for number, text in enumerate(["job.py", "train"], 1):
        add("string", id=number, text=text)
    add("python_frame", id=1, file=1, function=2, line=7)
    add("device_memory", used=1 << 30, total=8 << 30)
    add("allocate", address=SOMEWHERE, size=1 << 30, stack=1)
    add("tensor_site", id=1, stack=1, size=1 << 20)
    add("instantiate", recording=1, stack=1)
    for step in range(40):
        add("launch", recording=1, stream=0x5000 + step % 2, stack=1)
        for block in (0, 1):
            add("tensor_alloc", site=1, address=SOMEWHERE + (step + block << 20))
        add("tensor_free", site=1, address=SOMEWHERE + (step + 1 << 20))
    return trace.write(path, sealed=True)


@pytest.mark.parametrize("layouts", [WITH_NEW_RECORD, WITH_NEW_FIELDS], ids=["record", "fields"])
def test_what_a_later_shim_adds_is_skipped(layouts, tmp_path):
    path = tmp_path / "job.gwt"
    usual, verdict = records(leaking_job(path, LAYOUTS))[1:], check(path)
    assert [alarm["rule"] for alarm in verdict.alarms] == ["memory-growth"]
    size = path.stat().st_size
    assert leaking_job(path, layouts).stat().st_size > 2 * size
    assert records(path)[1:] == usual
    assert (check(path).json["findings"], sanitized("check", path).stderr) == (verdict.json["findings"], "")


def test_a_field_that_an_earlier_shim_lacks_is_zero(tmp_path):
    tag, fields = LAYOUTS["launch"]
    assert fields[-1] == ("STACK", "stack")
    usual = records(leaking_job(tmp_path / "usual.gwt", LAYOUTS))[1:]
    earlier = records(leaking_job(tmp_path / "earlier.gwt", LAYOUTS | {"launch": (tag, fields[:-1])}))[1:]
    assert earlier == [record | {"stack": 0} if record["record"] == "launch" else record for record in usual] != usual


def test_a_new_record_in_the_queue_is_skipped(tmp_path):
    tags = [LAYOUTS["launch"][0], NEW_TAG, LAYOUTS["launch"][0]]
    queue = b"".join(QUEUED_EVENT.pack(n + 1, tag, 0, 1, 0, 1, n, 0, 0, 0, 0) for n, tag in enumerate(tags))
    path = Crafted(WITH_NEW_RECORD).add("thread", id=1).write(tmp_path / "job.gwt")
    path.write_bytes(with_queue(path.read_bytes(), queue.ljust(QUEUE_BYTES, b"\0"), 0))
    assert [record["recording"] for record in records(path, "launch")] == [0, 2]


def test_a_record_that_the_trace_does_not_declare_is_damage(tmp_path):
    trace = Crafted(LAYOUTS).add("thread", id=1)
    trace.records += bytes([NEW_TAG, 0])
    assert "malformed record" in graphwatch("check", trace.write(tmp_path / "job.gwt")).stderr


@pytest.mark.parametrize(
    "change",
    [{"launch": (LAYOUTS["launch"][0], [("TEXT", "recording")])}, {"novelty": (NEW_TAG, [("UNHEARD_OF", "field")])}],
    ids=["changed-field", "new-encoding"],
)
def test_a_layout_that_no_release_may_have_is_refused(change, tmp_path):
    result = sanitized("check", Crafted(LAYOUTS | change).write(tmp_path / "job.gwt"))
    assert result.returncode == 2 and "header is damaged" in result.stderr
