/* What is kept of the epochs that the size cap drops. Once the head of the trace is full, records that must outlast
 * their epoch are written a second time, to chunks that are never used again. Everything here needs the lock. */
#pragma once

#include "trace_format.h"

#include <stdbool.h>

/* It is false for the frequent records, at compile time. */
static inline bool digest_may_want(enum record_tag tag)
{
    return tag != TAG_tensor_alloc && tag != TAG_tensor_free && tag != TAG_launch && tag != TAG_live_tensor &&
           tag > TAG_thread;
}

/* Sees each record that was written after the head. */
void digest_offer(enum record_tag tag, const void *record);
/* Brackets an epoch's opening state, of which some epochs' figures are kept. */
void digest_begin_state(uint32_t epoch);
void digest_end_state(void);
/* As an epoch closes: whether to write what stacks hold, with the next. */
bool digest_begin_holdings(void);
void digest_keep(enum record_tag tag, const void *record);
/* Comes before the executable's executable_destroy. */
void digest_note_last_counts(const struct record_live_executable *live, uint64_t last_launch);
