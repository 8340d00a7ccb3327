/* Tells apart the runs that share a folder: a job that was requeued, or simply started again. */
#pragma once

#include "process.h"

typedef VECTOR(process_list) run_list;

/* Sorts the processes by their start, and returns the runs, oldest first. */
run_list split_into_runs(process_list *processes);
/* Whether the launcher gave the run up, and started its workers again in a later one. */
bool run_was_restarted(const run_list *runs, size_t index);
