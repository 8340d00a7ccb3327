/* Decodes a trace's records, in order. */
#pragma once

#include "queued.h"

struct cursor {
    struct trace *trace;
    int descriptor;
    size_t next_chunk;
    struct queue_position in_queue;
    uint32_t expected_sequence;
    bool in_digest, has_usual_tensors;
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
