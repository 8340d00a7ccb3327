/* Of the memory that something has held, the part that it has not given back since: a staircase that only rises.
 *
 * A leak is a staircase that goes on. A single step up has one stair, a window that has filled ends in a landing, and a
 * sawtooth loses its stairs at each fall. Its size is bounded, and it keeps the step at which a rise began. */
#pragma once

#include "support/base.h"

/* One rise, or several that were merged. */
struct flight {
    uint64_t first_step, first_bytes, last_step, last_bytes;
    uint64_t rises;
    uint64_t pause_before, longest_pause; /* in steps, from one rise to the next */
};

struct staircase {
    VECTOR(struct flight) flights;
    uint64_t highest;
    uint64_t deepest_fall, longest_fall; /* of what was given back: the bytes, and the steps that they were held for */
};

/* It holds `bytes` at the end of `step`. */
void staircase_note(struct staircase *stairs, uint64_t step, uint64_t bytes);
/* The same, but if that is a rise, it came in so many parts from the step `first` on. */
void staircase_note_rises(struct staircase *stairs, uint64_t first, uint64_t rises, uint64_t step, uint64_t bytes);
/* On a straight line from each rise to the next. */
double staircase_at(const struct staircase *stairs, double step);
/* What it has held ever since that step. */
uint64_t staircase_floor(const struct staircase *stairs, uint64_t step);
