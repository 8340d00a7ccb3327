#include "totals.h"

void add_to_totals(struct job_totals *totals, struct job_totals process)
{
    totals->steps = MAX(totals->steps, process.steps);
    totals->recordings = MAX(totals->recordings, process.recordings);
    totals->launches = MAX(totals->launches, process.launches);
    totals->peak_allocated = MAX(totals->peak_allocated, process.peak_allocated);
    totals->peak_reserved = MAX(totals->peak_reserved, process.peak_reserved);
    totals->graph_kernels += process.graph_kernels;
    totals->eager_kernels += process.eager_kernels;
    totals->autotuned |= process.autotuned;
}

struct job_totals totals_of(const struct job *job)
{
    struct job_totals totals = {0};
    FOR_EACH(entry, &job->processes) {
        const struct process *process = *entry;
        add_to_totals(&totals,
                      (struct job_totals){process->steps.step, process->history.recordings.count, process->launches,
                                          process->peak_allocated, process->peak_reserved, process->kernels.in_graphs,
                                          process->kernels.eager, process->digest.autotuned});
    }
    return totals;
}
