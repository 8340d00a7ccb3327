"""Stale addresses, faults and broken captures: faulty programs, fixed twins and healthy look-alikes, end to end."""

import re
import signal

import pytest
from cases import EXPANDABLE, FAIL, HINTS, PASS, Case, names_of, verify
from harness import PROGRAMS, ROOT, graphwatch, python, record

STALE, FAULT, BROKEN = "stale-address", "device-fault", "broken-capture"
PAGEABLE, MISSED = "pageable-copy", "uncaptured-work"
LIFETIMES = "lifetimes.py"
OLD_DRIVER = ROOT / "build" / "device" / "old"
ABORTED = -signal.SIGABRT


def stale(run, cause, *names, **more):
    return Case(run, FAIL, STALE, cause, list(names), **more)


def faults(run, *names, job_status=ABORTED, **more):
    return stale(run, "unmapped", *names, "error 700", job_status=job_status, hint=HINTS[2], **more)


CASES = {
    "freed-workspace": faults("freed_workspace.py", "@allocated", "@freed", "@replayed", job_status=None),
    "freed-workspace-expandable": faults("freed_workspace.py", "@freed", job_status=None, env=EXPANDABLE),
    "freed-workspace-fixed": Case("freed_workspace.py --fixed"),
    "rebound-input": stale("rebound_input.py", "reused", "@allocated", "@freed", "@new_owner", "argument 3 of"),
    "rebound-input-fixed": Case("rebound_input.py --fixed"),
    "view-of-a-local": stale(f"{LIFETIMES} view_of_a_local", "freed", "@table", "@sine", "@replay"),
    "view-of-a-local-fixed": Case(f"{LIFETIMES} view_of_a_local --fixed"),
    "replaced-weights": stale(f"{LIFETIMES} replaced_weights", "freed", "@assign", "11 more went the same way"),
    "replaced-weights-fixed": Case(f"{LIFETIMES} replaced_weights --fixed"),
    "other-graphs-output": faults(f"{LIFETIMES} other_graphs_output", "@emptied", job_status=None),
    "other-graphs-output-fixed": Case(f"{LIFETIMES} other_graphs_output --fixed"),
    "struct-padding": Case("struct_padding.py"),
    "same-block-again": Case(f"{LIFETIMES} same_block_again"),
    "made-anew-by-one-line": Case(f"{LIFETIMES} made_anew_by_one_line"),
    "same-stranger": stale(f"{LIFETIMES} same_stranger_in_each_step", "reused", "@cloned", "@tokens"),
    "same-stranger-fixed": Case(f"{LIFETIMES} same_stranger_in_each_step --fixed"),
    "shared-pool": Case(f"{LIFETIMES} shared_pool"),
    "address-as-a-number": Case(f"{LIFETIMES} address_as_a_number"),
    "vit": Case("third_party.py vit"),
    "decoder": Case("third_party.py decoder"),
    "graphed-callables": Case("third_party.py graphed_callables"),
    "c-kernel-argument": faults("stale kernel_argument", "@allocated", "@freed", "@surfaced", "argument 1 of store"),
    "c-freed-afterwards": Case("stale freed_afterwards"),
    "c-reused": stale("stale reused", "reused", "@memset", "@stranger", "@replayed"),
    "c-child-graph": faults("stale in_child_graph"),
    "c-pinned": stale("stale pinned_source", "unmapped", "@pinned", "pinned host memory", job_status=None),
    "c-stream-ordered": stale("stale stream_ordered", "freed", "@to_pool"),
    "c-updated-into": faults("stale updated_into"),
    "c-updated-away": Case("stale updated_away"),
    "c-node-updated-into": faults("stale node_updated_into"),
    "c-node-updated-away": Case("stale node_updated_away"),
    "c-still-asleep": faults("stale still_asleep", "@asleep"),
    "c-woken": Case("stale woken"),
    "c-fault-through-struct": Case(
        "stale used_word",
        FAIL,
        FAULT,
        names=[
            "1 graph,",
            "argument 1 of scatter",
            "@struct_freed",
            "log:",
            "--target-processes all",
            "stale used_word",
        ],
        job_status=ABORTED,
        hint=HINTS[2],
    ),
    "c-rubbish-in-struct": Case("stale unused_word"),
    "c-fault-outside-graphs": Case("stale eager_kernel", FAIL, FAULT, names=["0 graphs", "kernel store"], job_status=1),
    "sync-in-capture": Case("sync_in_capture.py", FAIL, BROKEN, "synchronize", ["@sync"]),
    "sync-in-capture-fixed": Case("sync_in_capture.py --fixed"),
    "pinning-thread": Case("pinning_thread.py", FAIL, BROKEN, "other-thread", ["@pin", "thread_local"], job_status=1),
    "pinning-thread-fixed": Case("pinning_thread.py --fixed"),
    "pageable-copy": Case("pageable_copy.py", PASS, PAGEABLE, names=["@copy", "1.0 KiB from pageable"]),
    "pageable-copy-fixed": Case("pageable_copy.py --fixed"),
    "missed-kernel": Case("missed_kernel.py", PASS, MISSED, "other-stream", ["@missed", "elementwise_kernel"]),
    "missed-kernel-fixed": Case("missed_kernel.py --fixed"),
    "empty-capture": Case(f"{LIFETIMES} empty_capture", PASS, MISSED, "empty"),
    "empty-capture-fixed": Case(f"{LIFETIMES} empty_capture --fixed"),
}

WAYS_TO_BREAK_A_CAPTURE = {
    "synchronize_stream": "synchronize",
    "synchronize_context": "synchronize",
    "unsafe_call": "unsafe-call",
    "other_thread": "other-thread",
    "unjoined": "unjoined",
    "outside_event": "outside-event",
    "legacy_stream": "legacy-stream",
    "begin_on_legacy": "legacy-stream",
    "captured_event": "captured-event",
    "wrong_thread": "wrong-thread",
    "unmatched": "unmatched",
    "merge": "merge",
    "never_ended": "never-ended",
}
for way, cause in WAYS_TO_BREAK_A_CAPTURE.items():
    CASES[way] = Case(f"captures {way}", FAIL, BROKEN, cause, [f"@{way}"])
    CASES[f"{way}-fixed"] = Case(f"captures {way}_fixed")

ALONE = {"SIM_NCCL_ALONE": "1"}
NCCL_CASES = {
    "collective": stale(f"{LIFETIMES} collective", "freed", "@gradient", "a buffer of ncclAllReduce", ranks=2),
    "collective-fixed": Case(f"{LIFETIMES} collective --fixed", ranks=2),
    "remapped": Case(
        "stale remapped_under_nccl", PASS, "stale-address", "unmapped", ["no proof", "NCCL_GRAPH_REGISTER=0"], env=ALONE
    ),
    "remapped-on-request": stale(
        "stale remapped_under_nccl",
        "unmapped",
        "keeps the pages that it registered",
        "register the buffer again",
        env=ALONE | {"REGISTER": "1", "NCCL_GRAPH_REGISTER": "0"},
    ),
    "remapped-on-one-rank": Case("stale remapped_under_nccl", env={"ONE_RANK": "1", "REGISTER": "1"}),
    "remapped-with-all-registration-off": Case(
        "stale remapped_under_nccl",
        env=ALONE | {"REGISTER": "1", "NCCL_GRAPH_REGISTER": "0x0", "NCCL_LOCAL_REGISTER": "0"},
    ),
    "remapped-unregistered": Case("stale remapped_under_nccl", env=ALONE | {"NCCL_GRAPH_REGISTER": "0"}),
}


@pytest.mark.parametrize("name", names_of(CASES))
def test_case(name, tmp_path):
    verify(CASES[name], tmp_path)


@pytest.mark.standin
@pytest.mark.parametrize("name", names_of(NCCL_CASES))
def test_case_with_nccl(name, tmp_path):
    verify(NCCL_CASES[name], tmp_path)


@pytest.mark.standin
@pytest.mark.parametrize("name", names_of(CASES, ["c-kernel-argument", "c-fault-through-struct", "graphed-callables"]))
def test_case_when_streams_finish_late(name, tmp_path):
    verify(CASES[name], tmp_path, {"SIM_LAG": "7"})


@pytest.mark.slow
def test_the_places_come_in_the_order_of_events(tmp_path):
    (finding,) = record(tmp_path, python("rebound_input.py")).check().alarms
    roles = [location["role"] for location in finding["locations"]]
    assert roles == ["allocated", "captured", "freed", "owner", "replayed"]


@pytest.mark.standin
def test_a_driver_that_gives_no_arguments_is_said_to(tmp_path):
    result = record(tmp_path, ["env", f"LD_LIBRARY_PATH={OLD_DRIVER}", PROGRAMS / "stale", "freed_afterwards"]).check()
    assert re.search(r"no arguments for 1 kernel.*stale addresses did not run", result.text)


def test_the_report_counts_kernels_that_cannot_be_checked(tmp_path):
    record(tmp_path, [PROGRAMS / "stale", "unused_word"])
    assert "1 of the 2 different kernels in graphs cannot be checked" in graphwatch("report", tmp_path).stdout
