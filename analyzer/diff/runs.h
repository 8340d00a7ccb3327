/* Compares two runs rank by rank, and says whether the GPU was given the same work. */
#pragma once

#include "difference.h"
#include "gate/gate.h"
#include "speed/step_times.h"

enum sameness { WORK_DIFFERS, SETUP_DIFFERS, ALL_SAME, SAMENESS_UNKNOWN };

struct compared_run {
    const char *path;
    const struct job *job;
    const struct process *process; /* the first that was compared */
    struct window window;
    struct amount step_time;          /* in microseconds, of its slowest rank; 0 if it has no steps */
    uint64_t step_parts[SPENT_COUNT]; /* of a mean steady step of `process` */
};

struct run_comparison {
    struct compared_run runs[SIDES];
    size_t pairs;
    difference_list differences;
    bool step_time_differs;
    enum sameness verdict;
    string_list why_inconclusive; /* why the two cannot be called the same */
    string_list notices;          /* what was left out */
};

/* Takes the runs' paths and jobs. `rank` is the one to compare, or NO_LIMIT for all. */
struct run_comparison compare_runs(const struct compared_run runs[SIDES], const struct policy *policy, uint64_t rank);
void release_comparison(struct run_comparison *comparison);
const char *sameness_name(enum sameness sameness);
