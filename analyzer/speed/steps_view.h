/* All that `graphwatch steps` and the HTML report show of one process, and the sentences that both use. */
#pragma once

#include "readiness.h"

struct steps_view {
    const struct process *process;
    phase_time_list times;
    const struct phase_time *main; /* NULL if no phase has steps */
    bool checks_readiness;         /* the job has steps, and launched no graph */
    obstacle_list obstacles;
};

#define HOW_STEPS_ARE_TIMED \
    "Times are measured. Which part they belong to is estimated where a ~ stands, from stacks and samples."

struct steps_view view_steps(const struct process *process);
void release_steps_view(struct steps_view *view);

/* "training: steps 6-99, median 8.2 ms, p99 9.0 ms" */
const char *title_of_phase_time(const struct process *process, const struct phase_time *time);
/* "train.py:60  loss = ..." */
const char *cite_site(const struct process *process, struct site site);
/* The line that most of that part was spent at, or NULL. */
const struct spent_at *dearest_line(const struct phase_time *time, enum spent how, size_t rank);
/* On the slowest steps, what graphs could save, and what bounds the job. The caller releases the list. */
string_list remarks_on_phase_time(const struct process *process, const struct phase_time *time);
