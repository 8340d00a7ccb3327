/* The packets of a Perfetto trace that describe tracks and put events on them. */
#pragma once

#include "protobuf.h"

enum event_type { EVENT_SLICE_BEGIN = 1, EVENT_SLICE_END, EVENT_INSTANT, EVENT_COUNTER };

struct perfetto {
    struct protobuf out;
    uint64_t tracks;
};

/* Slices on a track must nest. Those that may overlap go on several tracks of one name, which Perfetto shows as one. */
struct perfetto_row {
    uint64_t track, busy_until;
};

struct perfetto_rows {
    uint64_t parent;
    const char *name;
    VECTOR(struct perfetto_row) list;
};

/* These return the new track. Tracks with one parent are shown in the order in which they were added. */
uint64_t perfetto_process(struct perfetto *trace, uint32_t pid, const char *name);
uint64_t perfetto_track(struct perfetto *trace, uint64_t parent, const char *name);
uint64_t perfetto_byte_counter(struct perfetto *trace, uint64_t parent, const char *name);
/* One of the rows that is free for a slice of this length. */
uint64_t perfetto_row(struct perfetto *trace, struct perfetto_rows *rows, uint64_t begin, uint64_t length);

/* An event is opened, given its arguments, and closed. Events may come in any order of time. */
void perfetto_open(struct perfetto *trace, uint64_t track, enum event_type type, uint64_t microseconds,
                   const char *name);
void perfetto_number(struct perfetto *trace, const char *name, uint64_t value);
void perfetto_text(struct perfetto *trace, const char *name, const char *value);
void perfetto_close(struct perfetto *trace);

void perfetto_end_slice(struct perfetto *trace, uint64_t track, uint64_t microseconds);
void perfetto_count(struct perfetto *trace, uint64_t track, uint64_t microseconds, uint64_t value);
