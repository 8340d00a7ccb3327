/* What differs between one step's allocations and the last one's.
 *
 * A caching allocator that is given the same requests in the same order settles into the same addresses. So when
 * buffers keep moving, some line's allocations must keep changing, shortly before the recordings. */
#pragma once

#include "blocks.h"
#include "size_sum.h"

/* The surest explanation comes first. The last two can also be effects of the movement. */
enum change { CHANGE_GROWTH, CHANGE_SIZE, CHANGE_COUNT, CHANGE_LIFETIME, CHANGE_PADDING, CHANGE_ORDER, CHANGE_KINDS };

struct step_pattern {
    uint64_t count, lifetimes, predecessors;
    struct size_sum sizes;
};

/* The allocations made from one stack. */
struct origin {
    uint32_t stack, context;
    uint64_t smallest, largest, fewest, most;
    uint64_t alive, alive_bytes, most_alive, bytes_at_most_alive, grown_bytes;
    uint64_t latest_addresses[2]; /* of a small block and a large one, which come from different pools */
    bool watched, near_moved_inputs;
    struct step_pattern now, before;
    struct change_tally {
        uint64_t steps, steps_before_recording;
        uint8_t recent; /* a bit for each of the last few steps that no recording has followed yet */
    } changes[CHANGE_KINDS];
};

struct churn {
    VECTOR(struct origin *) by_stack;
    VECTOR(struct origin *) watched;
    uint32_t previous_stack;
};

struct origin *churn_note_allocation(struct churn *churn, const struct block *block);
/* `freed_by` tells apart the places that free it. */
void churn_note_free(struct churn *churn, const struct block *block, uint64_t step, uint32_t freed_by);
void churn_end_step(struct churn *churn, uint64_t step, bool recorded, struct blocks *blocks);
