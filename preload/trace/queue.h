/* Tensor events and graph launches wait in a queue, and become records a batch at a time. That spares them the
 * recorder's lock, and spares the job the misses in the processor's caches that each would cost alone. The queue lies
 * in the trace, so a kill loses none of them. */
#pragma once

#include "base/shim.h"
#include "trace_format.h"

/* With NULL, each event is written at once. */
void queue_open(struct queued_event *in_trace);
/* A place with its thread and time filled in, or NULL if there is none. Publish it at once. */
struct queued_event *queue_take_place(void);
/* Returns whether it completes a batch. */
bool queue_publish(struct queued_event *event);
uint32_t queue_tickets_taken(void);
bool queue_is_empty(void);

typedef void queue_visitor(const struct queued_event *event);

enum queue_wait { QUEUE_NEVER_WAIT, QUEUE_WAIT_BRIEFLY, QUEUE_WAIT };
/* Writes the queued events as records, up to the first whose thread is still filling it in when the timeout ends.
 * `expect` sees them all before `write` sees the first. Needs the lock. */
void queue_write(enum queue_wait timeout, queue_visitor *expect, queue_visitor *write);
