/* How much each stack's allocations hold at the ends of steps.
 *
 * Only the least of each window of steps is kept. Memory that is collected and then let go has a flat floor,
 * however steep its teeth; a leak has a rising one. */
#pragma once

#include "blocks.h"

enum { GROWTH_WINDOWS = 32 };

struct holder {
    uint32_t stack, context; /* both 0 for the sum over a device */
    const char *range;       /* the NVTX label of its latest allocation, or NULL */
    uint64_t device;
    uint64_t bytes;
    uint64_t bytes_at_last_step, bytes_at_last_work;
    uint64_t highest, last_rise, longest_pause; /* of new highs, in steps */
    uint64_t windows, *floors;                  /* made when it first holds something at a step's end */
    bool changed;
    struct holder *sum, *on_other_device;
};

struct growth {
    VECTOR(struct holder *) by_stack; /* stack 0 is unknown stacks, so sums are apart */
    VECTOR(struct holder *) sums, all, changed;
    uint64_t steps, steps_per_window;
    uint64_t step_times[GROWTH_WINDOWS]; /* when each window began */
    uint64_t last_step_time;
};

struct holder *growth_note_allocation(struct growth *growth, const struct block *block);
void growth_note_free(struct growth *growth, const struct block *block);
void growth_end_step(struct growth *growth, uint64_t time);
/* Forgets the steps so far, and takes what is held now as the start. */
void growth_restart(struct growth *growth);
/* Notes what is held as the program makes its last allocation or launch, before it cleans up. */
void growth_note_last_work(struct growth *growth);

/* The floors of the run's four quarters, and the steps from the start of one to the next. */
struct quarters {
    uint64_t floors[4];
    double steps;
};
struct quarters growth_quarters(const struct growth *growth, const struct holder *holder);
/* Over the second half of the run. */
double growth_microseconds_per_step(const struct growth *growth);
