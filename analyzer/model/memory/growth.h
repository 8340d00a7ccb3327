/* How much each stack's allocations hold at the ends of steps, and each device's all together. */
#pragma once

#include "blocks.h"
#include "model/code/symbols.h"
#include "staircase.h"

enum { GROWTH_WINDOWS = 32 };

/* What grows beside a device's own buffers is counted apart, as if it lay on a further device. */
enum growing { GROWING_BUFFERS, GROWING_PINNED, GROWING_EXECUTABLES, GROWING_STREAMS, GROWING_KINDS };

/* Pinned memory and streams count for device 0. */
static inline uint64_t growth_index(enum growing kind, uint64_t device)
{
    return (uint64_t)kind * TRACE_MAX_DEVICES + device % TRACE_MAX_DEVICES;
}

struct holder {
    uint32_t stack, context; /* both 0 for the sum over a device */
    const char *range;       /* the NVTX label of its latest allocation, or NULL */
    uint64_t device;         /* a growth_index */
    enum account account;
    uint64_t first_step;
    /* Its largest block, how often a larger one came, and how often that was while so much was still alive. */
    uint64_t largest, new_largest, enlargements;
    uint64_t step_of_largest, largest_before_that_step;
    uint64_t largest_but_workspaces; /* which come from the stack of the first product, and would hide its growth */
    uint64_t bytes, blocks, most_blocks, step_of_most_blocks;
    uint64_t uses_in_collectives;
    uint64_t bytes_at_last_step, bytes_at_last_work;
    bool changed;
    struct holder *sum, *on_other_device;
    struct staircase stairs;
    struct holding_paths *paths; /* NULL until a walk */
    uint64_t unseen_change;      /* of a sum, in the sample that is being read */
    uint32_t loop;               /* in which it last rose */
    uint64_t windows, *floors;   /* only a sum has these: the least that it held in each window of steps */
};

struct growth {
    VECTOR(struct holder *) by_stack; /* stack 0 is unknown stacks, so sums are apart */
    VECTOR(struct holder *) sums, all, changed;
    uint64_t steps, steps_per_window;
    uint64_t longer_inputs;              /* the most new_largest of a model's own working tensors */
    uint64_t step_times[GROWTH_WINDOWS]; /* when each window began */
    uint64_t last_step_time;
};

struct growth_moment {
    uint64_t step, time;
    uint32_t loop;
};

struct holder *growth_note_allocation(struct growth *growth, const struct block *block);
struct holder *growth_holder(struct growth *growth, struct site site, uint64_t index);
/* NULL if the stack has never held anything there. */
const struct holder *growth_find(const struct growth *growth, uint64_t stack, uint64_t index);
void growth_change(struct growth *growth, struct holder *holder, int64_t bytes);
void growth_note_free(struct growth *growth, const struct block *block);
void growth_end_step(struct growth *growth, struct growth_moment moment);
/* Notes what is held as the program makes its last allocation or launch, before it cleans up. */
void growth_note_last_work(struct growth *growth, const struct symbols *symbols);

/* Where the size cap dropped the blocks, the digest has samples of what stacks held. */
struct growth_sample {
    uint32_t stack;
    uint64_t device, bytes, least, rises, first_step, last_step;
};
void growth_sample(struct growth *growth, struct growth_sample sample);
void growth_end_sample(struct growth *growth, struct growth_moment moment);
/* The blocks are known again. */
void growth_resume(struct growth *growth, struct growth_moment moment);

/* The floors of a sum in the run's four quarters, and the steps from the start of one to the next. */
struct quarters {
    uint64_t floors[4];
    double steps;
};
struct quarters growth_quarters(const struct growth *growth, const struct holder *holder);
/* The rise of a sum's floor per step, from the window of one step to that of another; 0 if it is the same window. */
double growth_between(const struct growth *growth, const struct holder *sum, uint64_t from, uint64_t to);
/* Over the second half of the run. */
double growth_microseconds_per_step(const struct growth *growth);
