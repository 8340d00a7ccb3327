/* Where two ranks parted. NCCL pairs calls by their order alone, so a rank that skips one of a row of equal calls
 * sticks much later. But a line that both run in every step is then passed after another number of calls in each. */
#pragma once

#include "model/job/communicators.h"

struct parting {
    /* `maker` made the collective with this index, in this step, and `other` did not. NULL if none was found. */
    const struct member *maker, *other;
    uint64_t index, step;
    uint64_t step_of_trouble; /* in which the first member made the call at `trouble`; 0 if that is not known */
};

/* Reads both traces again. `trouble` is the index of the collective at which they differ or wait. */
struct parting find_parting(const struct member *first, const struct member *second, uint64_t trouble);
