/* The processes of one run. */
#pragma once

#include "communicators.h"

enum { RUN_LATEST = 0, RUN_ALL = -1 };

typedef VECTOR(struct process *) process_list;

struct job {
    process_list processes; /* by rank; those that never used a device are left out if any did */
    size_t run, runs;
    string_list run_summaries;
    number_list missing_ranks, restarted_ranks;
    communicator_list communicators;
    VECTOR(struct summary *) summaries;
    bool ranks_were_chosen; /* by GRAPHWATCH_RANKS, or by naming files */
};

/* Reads the traces under the paths. `run` counts from 1, or is RUN_LATEST or RUN_ALL. Fails on unreadable input. */
struct job *job_load(const string_list *paths, long run);
/* Likewise, but it takes summaries too. */
struct job *job_load_or_merge(const string_list *paths, long run);

/* For qsort: by rank, then by start. */
int process_order(const void *a, const void *b);
/* Puts them in that order, and drops repeats. */
void order_processes(process_list *processes);
/* "ranks 0-3", "rank 1", "process 4711" or "3 processes" */
const char *name_processes(const process_list *processes);
