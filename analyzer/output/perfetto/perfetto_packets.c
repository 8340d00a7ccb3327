#include "perfetto_packets.h"

/* The numbers of fields and values in perfetto_trace.proto. */
enum { TRACE_PACKET = 1 };
enum { PACKET_TIMESTAMP = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_TRACK = 60 };
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    TRACK_CHILD_ORDER = 11,
    TRACK_SIBLING_RANK = 12,
};
enum { PROCESS_PID = 1, PROCESS_NAME = 6 };
enum { COUNTER_UNIT = 3 };
enum { EVENT_ARGUMENT = 4, EVENT_TYPE = 9, EVENT_TRACK = 11, EVENT_NAME = 23, EVENT_VALUE = 30 };
enum { ARGUMENT_NUMBER = 3, ARGUMENT_TEXT = 6, ARGUMENT_NAME = 10 };
enum { ORDER_EXPLICIT = 3, UNIT_BYTES = 3 };

enum { ONLY_SEQUENCE = 1 };

static uint64_t open_track(struct perfetto *trace, uint64_t parent, const char *name)
{
    struct protobuf *out = &trace->out;
    protobuf_open(out, TRACE_PACKET);
    protobuf_number(out, PACKET_SEQUENCE, ONLY_SEQUENCE);
    protobuf_open(out, PACKET_TRACK);
    protobuf_number(out, TRACK_UUID, ++trace->tracks);
    if (name)
        protobuf_text(out, TRACK_NAME, name);
    if (parent) {
        protobuf_number(out, TRACK_PARENT, parent);
        protobuf_number(out, TRACK_SIBLING_RANK, trace->tracks);
    }
    return trace->tracks;
}

void perfetto_close(struct perfetto *trace)
{
    while (trace->out.depth)
        protobuf_close(&trace->out);
}

uint64_t perfetto_process(struct perfetto *trace, uint32_t pid, const char *name)
{
    uint64_t track = open_track(trace, 0, NULL);
    protobuf_open(&trace->out, TRACK_PROCESS);
    protobuf_number(&trace->out, PROCESS_PID, pid);
    protobuf_text(&trace->out, PROCESS_NAME, name);
    perfetto_close(trace);
    return track;
}

uint64_t perfetto_track(struct perfetto *trace, uint64_t parent, const char *name)
{
    uint64_t track = open_track(trace, parent, name);
    protobuf_number(&trace->out, TRACK_CHILD_ORDER, ORDER_EXPLICIT);
    perfetto_close(trace);
    return track;
}

uint64_t perfetto_byte_counter(struct perfetto *trace, uint64_t parent, const char *name)
{
    uint64_t track = open_track(trace, parent, name);
    protobuf_open(&trace->out, TRACK_COUNTER);
    protobuf_number(&trace->out, COUNTER_UNIT, UNIT_BYTES);
    perfetto_close(trace);
    return track;
}

uint64_t perfetto_row(struct perfetto *trace, struct perfetto_rows *rows, uint64_t begin, uint64_t length)
{
    size_t at = 0;
    while (at < rows->list.count && rows->list.items[at].busy_until > begin)
        at++;
    if (at == rows->list.count)
        PUSH(&rows->list, (struct perfetto_row){perfetto_track(trace, rows->parent, rows->name), 0});
    rows->list.items[at].busy_until = begin + length;
    return rows->list.items[at].track;
}

void perfetto_open(struct perfetto *trace, uint64_t track, enum event_type type, uint64_t microseconds,
                   const char *name)
{
    struct protobuf *out = &trace->out;
    protobuf_open(out, TRACE_PACKET);
    protobuf_number(out, PACKET_TIMESTAMP, MIN(microseconds, INT64_MAX / 1000) * 1000);
    protobuf_number(out, PACKET_SEQUENCE, ONLY_SEQUENCE);
    protobuf_open(out, PACKET_EVENT);
    protobuf_number(out, EVENT_TYPE, type);
    protobuf_number(out, EVENT_TRACK, track);
    if (name)
        protobuf_text(out, EVENT_NAME, name);
}

void perfetto_number(struct perfetto *trace, const char *name, uint64_t value)
{
    protobuf_open(&trace->out, EVENT_ARGUMENT);
    protobuf_text(&trace->out, ARGUMENT_NAME, name);
    protobuf_number(&trace->out, ARGUMENT_NUMBER, value);
    protobuf_close(&trace->out);
}

void perfetto_text(struct perfetto *trace, const char *name, const char *value)
{
    if (!value)
        return;
    protobuf_open(&trace->out, EVENT_ARGUMENT);
    protobuf_text(&trace->out, ARGUMENT_NAME, name);
    protobuf_text(&trace->out, ARGUMENT_TEXT, value);
    protobuf_close(&trace->out);
}

void perfetto_end_slice(struct perfetto *trace, uint64_t track, uint64_t microseconds)
{
    perfetto_open(trace, track, EVENT_SLICE_END, microseconds, NULL);
    perfetto_close(trace);
}

void perfetto_count(struct perfetto *trace, uint64_t track, uint64_t microseconds, uint64_t value)
{
    perfetto_open(trace, track, EVENT_COUNTER, microseconds, NULL);
    protobuf_number(&trace->out, EVENT_VALUE, value);
    perfetto_close(trace);
}
