/* A node's traces, reduced to what check, report and ranks need: each process's totals and NCCL calls, and the
 * findings of the rules that look at one process at a time. docs/ranks.md describes the file. */
#pragma once

#include "gate/gate.h"

#include <stdio.h>

enum { SUMMARY_VERSION = 1 };

struct summary {
    const char *name;
    process_list processes;
    finding_list findings;
    struct policy policy; /* only its budgets */
    const char *step_range;
};

/* Like job_load, but it takes summaries too. Fails on one that this version cannot read. */
struct job *job_load_or_merge(const string_list *paths, long run);
void summary_write(struct summary *summary, FILE *file);
