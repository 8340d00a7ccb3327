/* Decodes a trace's records, in order. */
#pragma once

#include "trace.h"

/* Not in the file: it stands where records are missing. The digest's records come between the last two kinds. */
#define TAG_gap ((enum record_tag)0)
enum gap_kind { GAP_DAMAGE, GAP_SIZE_CAP, GAP_SIZE_CAP_END };

struct record {
    enum record_tag tag;
    uint64_t time;
    union {
        enum gap_kind gap;
#define RECORD(tag, name, class, fields) struct record_##name name;
#include "trace_records.def"
    };
};

struct cursor {
    struct trace *trace;
    int descriptor;
    size_t next_chunk, next_queued_part;
    uint32_t expected_sequence, highest_site;
    bool in_digest;
    uint8_t *buffer;
    const uint8_t *at, *end;
    struct delta_state previous;
};

/* A tensor_alloc or a tensor_free. */
struct tensor_event {
    uint64_t time, address;
    uint32_t site, is_free;
};

enum { TENSOR_RUN_LENGTH = 256 };

struct cursor cursor_open(struct trace *trace);
/* A TEXT field is valid until the next call. Damage is noted in the trace. */
bool cursor_next(struct cursor *cursor, struct record *record);
/* A quicker way through most of a trace: the tensor events that come next, which may be none. */
size_t cursor_next_tensors(struct cursor *cursor, struct tensor_event *events, size_t most);
void cursor_close(struct cursor *cursor);
