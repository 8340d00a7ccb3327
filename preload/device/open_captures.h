/* The captures that are open, and the streams in them. */
#pragma once

#include "base/shim.h"
#include "lookup/driver.h"

struct capture {
    uint64_t id, origin_key, range;
    uint64_t tensor_events_before;
    uint64_t working_stream_key; /* of the latest node, unless an event has been recorded since */
    cu_handle graph;
    const void *thread;
    unsigned uncaptured;
    bool owns_graph, end_written, size_was_sought;
};

extern unsigned open_capture_count;

static inline bool any_capture_is_open(void)
{
    return UNLIKELY(__atomic_load_n(&open_capture_count, __ATOMIC_RELAXED));
}

/* Like capture_of_stream, but free of cost while nothing captures. */
static inline uint64_t open_capture_of(cu_handle stream)
{
    return any_capture_is_open() ? capture_of_stream(stream) : 0;
}

/* The rest needs the recorder's lock. */

/* The calling thread has begun it, on this stream. */
void capture_add(struct capture capture, cu_handle stream);
bool capture_add_stream(uint64_t id, cu_handle stream);
void capture_forget(struct capture *capture);
/* These give NULL or 0 if there is none. The last answers from this table, so also once the capture is broken. */
struct capture *capture_with_id(uint64_t id);
struct capture *capture_of_this_thread(void);
uint64_t capture_joined_by(cu_handle stream);
