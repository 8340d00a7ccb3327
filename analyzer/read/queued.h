/* The events that were still in the shim's queue when its process was killed, or that are there now. */
#pragma once

#include "record.h"
#include "trace.h"

struct queue_position {
    size_t next_part;
    uint32_t highest_site; /* of the records before the queue */
};

/* Fills in trace->queued, once the chunks are listed. */
void queued_load(struct trace *trace, int descriptor);
/* Gives the records that the shim would have made of them. `time` is that of the last record, and moves on. */
bool queued_next(const struct trace *trace, struct queue_position *position, uint64_t *time, struct record *record);
