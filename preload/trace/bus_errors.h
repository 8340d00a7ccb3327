/* A store into a mapping raises SIGBUS once its file was cut short or its file system has failed. The handler here puts
 * plain memory in the place of such a mapping of the trace. Every other SIGBUS goes where the job wants it. */
#pragma once

#include "base/shim.h"

/* `on_loss` runs in the handler. `after_loss` runs soon after, in the same thread, and may print. */
void bus_errors_catch(void (*on_loss)(void), void (*after_loss)(void));
/* In the child of a fork, which has none of the mappings. */
void bus_errors_forget_mappings(void);

/* For mappings of TRACE_CHUNK_SIZE bytes, of which the first holds the header. They need the recorder's lock. */
void bus_errors_guard(void *mapping);
void bus_errors_unguard(void *mapping);

/* The kernel kills a process for a fault in a thread that blocks the signal, whatever the handler. So such a thread
 * lets it through while it writes to the trace. Clear this whenever the thread's mask may have changed. */
extern THREAD_LOCAL bool thread_takes_bus_errors;
void bus_errors_unblock(void);
void bus_errors_block_again(void);
