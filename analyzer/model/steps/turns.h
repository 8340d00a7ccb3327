/* Optimizers that take turns at one line, with the model's work between them:
 *
 *     for optimizer in optimizers: loss().backward(); optimizer.step()
 *
 * They are told apart by the size of the first tensor that each run touches. */
#pragma once

#include "support/base.h"

enum { MOST_IN_TURN = 4 };

struct turns {
    uint32_t runs;
    uint32_t sizes[MOST_IN_TURN];
    uint32_t repeats[MOST_IN_TURN]; /* by distance less one: runs that were like the one so far back */
};

static inline void turns_note_run(struct turns *turns, uint64_t size)
{
    for (uint32_t back = 1; back <= MIN(turns->runs, MOST_IN_TURN); back++)
        turns->repeats[back - 1] += turns->sizes[(turns->runs - back) % MOST_IN_TURN] == (uint32_t)size;
    turns->sizes[turns->runs++ % MOST_IN_TURN] = size;
}

/* The least number after which the runs repeat, but for the first round, in which optimizers make their state. */
static inline uint32_t turns_in_round(const struct turns *turns)
{
    for (uint32_t round = 1; round <= MOST_IN_TURN; round++)
        if (turns->repeats[round - 1] + 2 * round >= turns->runs)
            return round;
    return 1;
}
