/* A device's memory at one moment, and its history over time or steps. */
#pragma once

#include "support/base.h"

enum { MOST_LIBRARIES = 8 };

/* The parts add up to what the driver reports as used. */
enum part {
    PART_TENSORS, /* outside graph pools */
    PART_CACHED,
    PART_GRAPH_POOLS,
    PART_EXECUTABLES,
    PART_NCCL,
    PART_LIBRARY, /* one for each that allocates, the program itself included */
    PART_REST = PART_LIBRARY + MOST_LIBRARIES,
    PART_COUNT
};

struct usage {
    uint64_t time, step;
    uint64_t parts[PART_COUNT];
    uint64_t in_use;              /* all but the rest, and what is only cached in the allocator or in a pool */
    uint64_t allocated, reserved; /* as PyTorch counts them */
    uint64_t pinned, managed, imported, executables_on_host; /* not among the parts */
};

uint64_t usage_total(const struct usage *usage);

enum { USAGE_POINTS = 128 };

/* Each point covers `stride` ticks, and keeps the moment at which most was in use. When the points run out, they
 * merge in pairs, so a history's size does not depend on the run's length. */
struct usage_history {
    uint64_t stride, count;
    struct usage points[USAGE_POINTS];
};

/* Adds points up to the tick, all holding `usage`. */
void usage_history_extend(struct usage_history *usage_history, uint64_t tick, const struct usage *usage);
