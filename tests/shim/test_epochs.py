"""Each epoch can be read without those before it."""

import json
import subprocess

import pytest
from harness import ANALYZER
from shim_harness import facts, run


@pytest.fixture(scope="module")
def epochs(tmp_path_factory):
    """The records of each epoch, less the millions of short-lived tensors that fill it, which share one address."""
    job = run(tmp_path_factory.mktemp("epochs"), "life", "work", "epochs")
    with subprocess.Popen([ANALYZER, "dump", "--json", *job.files], stdout=subprocess.PIPE) as dump:
        lines = subprocess.check_output(["grep", "-Fv", f'"{facts(job)["churned"]:#x}"'], stdin=dump.stdout, text=True)
    found = []
    for record in map(json.loads, lines.splitlines()[1:]):
        if record["record"] == "epoch_begin":
            found.append([])
        if found:
            found[-1].append(record)
    assert len(found) >= 3
    return found


def assert_definitions_come_before_their_uses(epoch):
    strings, frames, sites = {""}, {0}, {0}
    for record in epoch:
        assert {record.get("module", ""), record.get("build_id", "")} <= strings, record
        assert {record.get("stack", 0), record.get("caller", 0)} <= frames, record
        assert record.get("site", 0) in sites, record
        if record["record"] == "string":
            strings.add(record["text"])
        elif record["record"] == "native_frame":
            frames.add(record["id"])
        elif record["record"] == "tensor_site":
            sites.add(record["id"])


def rows(records, name, *fields):
    return [tuple(record[field] for field in fields) for record in records if record["record"] == name]


@pytest.mark.slow
def test_each_epoch_defines_what_it_uses_restates_what_is_alive_and_closes_with_totals(epochs):
    past = []
    for index, epoch in enumerate(epochs):
        assert_definitions_come_before_their_uses(epoch)
        assert epoch[0]["index"] == index
        for restated, made, fields in (
            ("live_tensor", "tensor_alloc", ("site", "address")),
            ("live_allocation", "allocate", ("kind", "address", "size", "stack", "physical")),
        ):
            assert sorted(rows(epoch, restated, *fields)) == sorted(rows(past, made, *fields))
        alive = set(rows(past, "instantiate", "recording")) - set(rows(past, "executable_destroy", "recording"))
        launches = rows(past, "launch", "recording")
        assert set(rows(epoch, "live_executable", "recording", "launches")) == {(*r, launches.count(r)) for r in alive}
        past += epoch
        totals = (len(rows(past, "instantiate")), len(rows(past, "launch")))
        assert rows(epoch, "epoch_end", "recordings", "launches") == [totals]


@pytest.mark.slow
def test_each_epoch_restates_the_last_sample(epochs):
    last = None
    for epoch in epochs:
        samples = rows(epoch, "device_memory", "device", "used", "total")
        assert last in (None, samples[0])
        last = samples[-1]
