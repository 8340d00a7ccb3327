/* Tensor events and graph launches wait in a queue, and become records a batch at a time. That spares them the
 * recorder's lock, and spares the job the misses in the processor's caches that each would cost alone. The queue lies
 * in the trace, so a kill loses none of them. */
#pragma once

#include "base/shim.h"
#include "trace_format.h"

/* With NULL, each event is written at once. */
void queue_open(struct queued_event *in_trace);
/* Call these without the lock, and between them only fill in the event: its tag, device, stack and union. The first
 * gives a place in the queue, or else `spare`. */
struct queued_event *queue_begin(struct queued_event *spare);
void queue_end(struct queued_event *event, const struct queued_event *spare);
bool queue_is_empty(void);

enum queue_patience { QUEUE_NEVER_WAIT, QUEUE_WAIT_BRIEFLY, QUEUE_WAIT };
/* Writes the queued events as records, up to the first whose thread is still filling it in when patience runs out.
 * Needs the lock. */
void queue_write(enum queue_patience patience);
