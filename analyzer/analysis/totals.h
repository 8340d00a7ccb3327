#pragma once

#include "model/job/job.h"

/* The figures of a job: each is that of its worst process, save that kernels are summed. */
struct job_totals {
    uint64_t steps, recordings, launches, peak_allocated, peak_reserved, graph_kernels, eager_kernels;
    bool autotuned;
};

void add_to_totals(struct job_totals *totals, struct job_totals process);
struct job_totals totals_of(const struct job *job);
