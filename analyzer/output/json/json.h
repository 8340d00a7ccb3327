/* Output for programs. docs/commands.md lists the fields. */
#pragma once

#include "gate/gate.h"
#include "output/text/text_diff.h"
#include "output/text/text_ranks.h"

struct device_view {
    const struct process *process;
    const struct device *device;
    const struct inventory *inventory;  /* NULL: the whole run */
    const struct inventory *at_peak;    /* without one, if it has tensors */
    const struct inventory *at_failure; /* likewise, if the process ran out of memory on it */
};

typedef VECTOR(struct device_view) view_list;

/* `with_setup` adds each process's properties. */
void print_outcome_json(const struct job *job, const struct outcome *outcome, bool with_setup);
void print_history_json(const struct job *job, const process_list *processes);
void print_memory_json(const struct job *job, const view_list *views);
void print_ranks_json(const struct ranks_view *view);
void print_run_comparison_json(const struct run_comparison *comparison);
void print_recording_comparison_json(const struct compared_recording pair[SIDES], const difference_list *differences);
