/* How much of something a steady step holds, as a range that allows for chance and for what the trace leaves open. */
#pragma once

#include "support/base.h"

struct amount {
    double low, usual, high;
};

static inline struct amount exactly(double value)
{
    return (struct amount){value, value, value};
}

static inline struct amount amount_sum(struct amount a, struct amount b)
{
    return (struct amount){a.low + b.low, a.usual + b.usual, a.high + b.high};
}

/* Whether the ranges lie apart by more than this share of the lower one. */
static inline bool amounts_differ(struct amount a, struct amount b, double share)
{
    return a.high * (1 + share) < b.low || b.high * (1 + share) < a.low;
}

/* The median, between the quartiles. Sorts the values. */
struct amount amount_of(uint64_t *values, size_t count);

/* The steps, `first` to `last`, that stand for a run. All zeros is the whole run, taken as one step. */
struct window {
    uint64_t first, last;
};

/* A count that the trace gives in batches, each of which may span several steps. It is summed over each half of a
 * window, so that a burst in one of them, such as an evaluation, only widens the range. */
struct batched {
    struct amount halves[2];
};

/* The batch began during step `from`, and ended during step `to`. */
void batched_add(struct batched *batched, struct window window, uint64_t from, uint64_t to, uint64_t count);
struct amount batched_per_step(const struct batched *batched, struct window window);
