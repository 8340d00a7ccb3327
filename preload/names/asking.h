/* When the interpreter is asked, and by which thread. The main thread answers between two of its instructions. While
 * that is blocked, a thread of the shim's own takes the GIL. */
#pragma once

#include "trace_format.h"

#include <stdbool.h>

/* Once the trace is open, and without the recorder's lock. `work_so_far` is the sampler's. */
void names_start(uint64_t (*work_so_far)(void));
/* These four need the lock. A walk that is wanted comes once its share of the time allows. */
void names_want(enum walk_reason reason);
void names_note_work(unsigned beside_the_totals);
/* Returns whether it must hear of the executable's next launch at once too. */
bool names_note_launch(bool copies_from_pinned);
void names_note_collective(void);
/* Without the lock: whether it must hear of the next launch at once, to see what the names lead to as a graph runs. */
bool names_await_launch(void);
/* Without the lock, now and then: it starts the thread if that is needed. */
void names_help_if_blocked(void);
/* Likewise at each heartbeat. */
void names_note_heartbeat(void);
