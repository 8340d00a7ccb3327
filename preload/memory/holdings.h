/* What each stack holds, when that rose, and when the stack last worked. The digest keeps this, so that a leak and the
 * end of its loop still show where the size cap drops the rest. Everything here needs the recorder's lock. */
#pragma once

#include "trace/state.h"

/* None of it costs anything until the head of the trace is full. */
static inline bool holdings_are_kept(void)
{
    return UNLIKELY(trace.head_is_closed);
}

/* As an epoch opens, all that is alive is counted afresh between these two. */
void holdings_begin_count(void);
void holdings_count(uint32_t stack, uint32_t device, uint64_t bytes);
void holdings_end_count(void);

/* `stack` is the allocation's, also for a change below 0. */
void holdings_change(uint32_t stack, uint32_t device, int64_t bytes);
void holdings_note_work(uint32_t stack, bool launches_graph);
void holdings_write(void);
