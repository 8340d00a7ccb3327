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
/* These are for use within those brackets. */
bool digest_wants_holdings(void);
void digest_keep_holding(const struct record_held_by_stack *holding);
/* Comes before the executable's executable_destroy. */
void digest_note_last_counts(const struct record_live_executable *live);
