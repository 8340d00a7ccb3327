/* A node's traces, reduced to what check, report and ranks need: each process's totals and NCCL calls, and the
 * findings of the rules that look at one process at a time. docs/contributing/summary-format.md describes it. */
#pragma once

#include "findings/policy.h"

#include <stdio.h>

enum { SUMMARY_VERSION = 2 };

struct summary {
    const char *name;
    process_list processes;
    finding_list findings;
    struct policy policy; /* only its budgets */
    const char *step_range;
};

/* Fails if the file is no summary that this version can read. */
struct summary *summary_read(const char *path);
void summary_write(struct summary *summary, FILE *file);
