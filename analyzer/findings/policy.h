/* What the user asks of the gate: budgets, exceptions, and an earlier run to compare with. */
#pragma once

#include "analysis/totals.h"
#include "finding.h"

struct old_finding {
    enum rule_id rule;
    enum severity severity;
    const char *cause, *headline;
    struct place place; /* the guilty one */
    figure_list figures;
};

struct baseline {
    struct job_totals totals;
    VECTOR(struct old_finding) findings;
};

#define NO_LIMIT UINT64_MAX

struct ignore {
    enum rule_id rule;
    const char *file; /* NULL: everywhere */
};

enum fail_on { FAIL_ON_UNSAID, FAIL_ON_ERROR, FAIL_ON_WARNING, FAIL_ON_NOTE };

struct policy {
    uint64_t max_recordings, no_recordings_after, max_memory, max_growth;
    uint64_t stall_after; /* in microseconds; 0 if it is to be judged from the run */
    bool allow_no_graphs, allow_unfinished;
    VECTOR(struct ignore) ignores;
    enum fail_on fail_on;
    const struct baseline *baseline; /* NULL if there is none */
    uint64_t tolerance;              /* in percent */
};

static inline bool exceeds_tolerance(double now, double before, const struct policy *policy)
{
    uint64_t percent = policy->tolerance == NO_LIMIT ? DEFAULT_TOLERANCE_PERCENT : policy->tolerance;
    return 100 * now > before * (100 + (double)percent);
}
