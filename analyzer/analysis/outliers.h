/* Ranks that are unlike their peers. Peers are the ranks that make the same NCCL calls from the same code, so that the
 * stages of a pipeline are not held against each other. */
#pragma once

#include "model/job/job.h"

enum measure { MEASURE_MEMORY, MEASURE_RECORDINGS, MEASURE_TIME, MEASURE_COUNT };

extern const char *const measure_names[MEASURE_COUNT];

struct standing_among_peers {
    struct process *process;
    uint64_t role, peers;
    uint64_t values[MEASURE_COUNT], usual[MEASURE_COUNT]; /* the latter are the medians among the peers */
    bool is_outlier[MEASURE_COUNT];
};

typedef VECTOR(struct standing_among_peers) standing_list;

/* Outliers come first, then those furthest from their peers, then the rest by rank. The caller releases the list. */
standing_list compare_with_peers(const struct job *job);
