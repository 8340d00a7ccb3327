"""export --perfetto, read back with Perfetto's own schema."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

import pytest
from harness import PROGRAMS, graphwatch, records
from shim_harness import run
from stored import stored_trace
from views_harness import steady_ranks

pytestmark = pytest.mark.toolchain


@dataclass
class Event:
    name: str
    begin: int
    end: int
    value: int
    arguments: dict


def read_events(trace):
    """Each track's events, with slices put together as Perfetto does: in order of time, and nesting."""
    events, open_slices = defaultdict(list), defaultdict(list)
    packets = (packet for packet in trace.packet if packet.HasField("track_event"))
    for packet in sorted(packets, key=lambda packet: packet.timestamp):
        event, time = packet.track_event, packet.timestamp
        if event.type == event.TYPE_SLICE_END:
            open_slices[event.track_uuid].pop().end = time
            continue
        arguments = {note.name: getattr(note, note.WhichOneof("value")) for note in event.debug_annotations}
        events[event.track_uuid].append(Event(event.name, time, time, event.counter_value, arguments))
        if event.type == event.TYPE_SLICE_BEGIN:
            open_slices[event.track_uuid].append(events[event.track_uuid][-1])
    assert not any(open_slices.values())
    return events


def export(folder, *arguments):
    """The events by the path of their track, such as "rank 0/activity/steps"."""
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace  # a machine with a GPU may lack it

    path = folder / "out: é" / "job.pftrace"
    result = graphwatch("export", "--perfetto", "-o", path, *arguments)
    assert result.returncode == 0 and str(path) in result.stdout, result.stderr
    trace = Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size and all(packet.trusted_packet_sequence_id for packet in trace.packet)
    paths, pids = {0: ""}, []
    for track in (packet.track_descriptor for packet in trace.packet if packet.HasField("track_descriptor")):
        assert track.uuid not in paths
        name = track.name or track.process.process_name.split(" on ")[0]
        paths[track.uuid] = f"{paths[track.parent_uuid]}/{name}".lstrip("/")
        pids += [track.process.pid] if track.HasField("process") else []
    assert len(set(pids)) == len(pids)
    tracks = defaultdict(list)
    for uuid, events in read_events(trace).items():
        tracks[paths[uuid]] += events
    return tracks


def test_all_ranks_share_one_clock(tmp_path):
    job = steady_ranks(tmp_path / "job", ["reduced=256", "reduced=256 rerecord=1 steps=30 status=7"])
    tracks = export(tmp_path, job)
    launches = [records(trace, "header", "launch") for trace in sorted(job.iterdir())]
    starts = [int.from_bytes(trace.read_bytes()[24:32], "little") for trace in sorted(job.iterdir())]
    for rank, (steps, recordings) in enumerate([(40, 1), (30, 30)]):
        expected = [
            (starts[rank] - starts[0] + found["time"]) * 1000 for found in launches[rank] if "recording" in found
        ]
        assert [replay.begin for replay in tracks[f"rank {rank}/activity/replays"]] == expected
        assert [step.name for step in tracks[f"rank {rank}/activity/steps"]] == [f"step {n + 1}" for n in range(steps)]
        assert len(tracks[f"rank {rank}/activity/recordings"]) == recordings
        calls = tracks[f"rank {rank}/activity/collectives"]
        kinds = Counter((call.name, call.arguments["type"], call.arguments["bytes"]) for call in calls)
        assert kinds == {("ncclAllReduce", "fp32", 1024): steps}
    assert [fault.name for fault in tracks["rank 1/activity/faults"]] == ["exit 7"]
    assert not any(path.startswith("rank 0") for path in export(tmp_path, "--rank", 1, job))


def test_a_real_trace_agrees_with_the_other_commands(tmp_path):
    trace = stored_trace("fsdp-losses", tmp_path)
    tracks = export(tmp_path, trace)
    (process,) = json.loads(graphwatch("graphs", "--json", trace).stdout)["processes"]
    exported = {
        event.arguments["recording"]: (event.begin, event.end - event.begin, event.arguments["difference"])
        for event in tracks["rank 0/activity/recordings"]
    }
    assert exported == {
        row["id"]: (row["time_microseconds"] * 1000, row["capture_microseconds"] * 1000, row["difference"])
        for row in process["history"]
    }
    assert max(level.value for level in tracks["rank 0/memory of device 0/graph pools"]) == 200 << 20
    (finding,) = tracks["findings/error[unbounded-rerecord]"]
    assert "their inputs move" in finding.arguments["details"]


def test_processes_of_two_hosts_with_one_pid_stay_apart(tmp_path):
    job = steady_ranks(tmp_path / "job", ["", ""])
    for trace in job.iterdir():
        data = trace.read_bytes()
        trace.write_bytes(data[:40] + (4711).to_bytes(4, "little") + data[44:])
    tracks = export(tmp_path, job)
    assert len(tracks["rank 0/activity/replays"]) == len(tracks["rank 1/activity/replays"]) == 40


def test_nvtx_ranges(tmp_path):
    tracks = export(tmp_path, run(tmp_path / "job", "ranges", "set_up", "open_main", "every_form").traces)
    ranges = {event.name: (path, event) for path, events in tracks.items() if "NVTX" in path for event in events}
    assert {"main", "plain", "wide é€😀", "read", "decode", "request", "handed over"} <= set(ranges)
    assert "NVTX loader" in ranges["read"][0] and "NVTX codec" in ranges["decode"][0]
    assert (
        ranges["main"][1].begin
        <= ranges["handed over"][1].begin
        <= ranges["handed over"][1].end
        <= ranges["main"][1].end
    )


@pytest.mark.standin
def test_gpu_time(tmp_path):
    timing = {"GRAPHWATCH_GPU_TIME": 1, "GRAPHWATCH_CUPTI": PROGRAMS / "libcupti.so"}
    job = run(tmp_path / "job", "timed", "record", "replay", **timing)
    (runs,) = (events for path, events in export(tmp_path, job.traces).items() if path.endswith("on the GPU"))
    recorded = [found["nanoseconds"] // 1000 for found in job.records("gpu_run")]
    assert sorted((event.end - event.begin) // 1000 for event in runs) == sorted(recorded) != []
    assert all(event.name.startswith("group ") for event in runs)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--torch-snapshot"], "just one format"),
        (["--at", "peak"], "--at is for"),
        (["-o", "shapes.gwt"], "over a trace"),
        (["-o", "/dev/full"], "No space left"),
    ],
)
def test_bad_usage(tmp_path, arguments, words):
    trace = stored_trace("shapes", tmp_path)
    before = trace.read_bytes()
    result = graphwatch("export", "--perfetto", *arguments, trace, cwd=tmp_path)
    assert result.returncode == 2 and words in result.stderr and trace.read_bytes() == before
