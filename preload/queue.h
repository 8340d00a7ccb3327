/* Tensor events and graph launches wait in a queue, and become records a batch at a time. That spares them the
 * recorder's lock, and spares the job the misses in the processor's caches that each would cost alone. The queue lies
 * in the trace, so a kill loses none of them. */
#pragma once

#include "shim.h"
#include "trace_format.h"

/* Call it without the lock. It fills in the ticket, the thread and the time. */
void queue_event(struct queued_event event);
bool queue_is_empty(void);

enum queue_patience { QUEUE_NEVER_WAIT, QUEUE_WAIT_BRIEFLY, QUEUE_WAIT };
/* Writes the queued events as records, up to the first whose thread is still filling it in when patience runs out.
 * Needs the lock. */
void queue_write(enum queue_patience patience);
