#include "amount.h"

#include "thresholds.h"

static int by_value(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

struct amount amount_of(uint64_t *values, size_t count)
{
    if (!count)
        return exactly(0);
    qsort(values, count, sizeof *values, by_value);
    size_t middle = count / 2, quarter = count / 4;
    return (struct amount){(double)values[quarter], (double)values[middle], (double)values[count - 1 - quarter]};
}

/* A short window is not split: both halves are all of it. */
static struct window half_of(struct window window, size_t half)
{
    uint64_t steps = window.last - window.first + 1, middle = window.first + steps / 2;
    return steps < STEPS_TO_SPLIT_WINDOW ? window
           : half                        ? (struct window){middle, window.last}
                                         : (struct window){window.first, middle - 1};
}

void batched_add(struct batched *batched, struct window window, uint64_t from, uint64_t to, uint64_t count)
{
    for (size_t half = 0; half < COUNT_OF(batched->halves); half++) {
        struct window part = half_of(window, half);
        struct amount added = exactly((double)count);
        if (window.last && (to < part.first || from > part.last))
            continue;
        if (window.last && (from < part.first || to > part.last)) {
            /* Taken to run evenly from the middle of one step to the middle of the other. */
            double inside = MIN(to + 0.5, part.last + 1.0) - MAX(from + 0.5, part.first + 0.0);
            added.low = 0;
            added.usual *= inside / (double)(to - from);
        }
        batched->halves[half] = amount_sum(batched->halves[half], added);
    }
}

static struct amount per_step(const struct batched *batched, struct window window, size_t half)
{
    struct window part = half_of(window, half);
    struct amount sum = batched->halves[half];
    double steps = (double)(part.last - part.first + 1);
    return (struct amount){sum.low / steps, sum.usual / steps, sum.high / steps};
}

struct amount batched_per_step(const struct batched *batched, struct window window)
{
    struct amount early = per_step(batched, window, 0), late = per_step(batched, window, 1);
    double usual = amounts_differ(early, late, 0) ? MIN(early.usual, late.usual) : (early.usual + late.usual) / 2;
    return (struct amount){MIN(early.low, late.low), usual, MAX(early.high, late.high)};
}
