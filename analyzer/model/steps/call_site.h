/* What is known of each line that does work, for finding the steps. */
#pragma once

#include "turns.h"

/* Of one line. Launches are numbered through the process, from 1. */
struct launch_history {
    uint64_t first, last;
    uint64_t latest;        /* the recording, unless it was new */
    uint64_t oldest_reused; /* of those that it was the first to launch, by another line; or 0 */
    uint64_t rounds;        /* visits with new recordings */
    uint64_t newest_round;  /* the first recording of the latest of those */
    uint64_t visit_of_newest_round;
    bool warms_up;
};

struct work {
    uint64_t allocations, frees, kernels;
};

/* A line that calls a model, a graph or an optimizer. An interval is the work between two runs of any optimizer. */
struct call_site {
    uint64_t visits, launches, first_launches;
    uint64_t intervals_visited, intervals_revisited, last_interval, visits_in_last_interval;
    uint64_t optimizer_runs, last_optimizer_run;
    uint64_t last_pass, last_step;
    bool in_training, builds_model, marks_passes;
    /* Lines that take turns are of one loop. Work is numbered through the process, from 1. */
    uint64_t first_work, last_work;
    uint32_t loop;
    uint64_t loop_ended; /* the last step, if it stands for its loop */
    struct launch_history launched;
    struct turns turns;    /* of the optimizers that it calls */
    uint64_t line_entries; /* if it stands for a line of a library's step */
    /* Of the allocations from this very stack: their number, and the work done before the first and the last. */
    uint64_t allocations;
    struct work first_allocation, last_allocation;
    uint64_t bursts_outside_calls; /* of models and optimizers; allocations that follow each other count once */
    uint64_t steady_size;          /* of all but the first few; 0 if they vary */
};

typedef VECTOR(struct call_site) call_site_list; /* by frame */
