/* Runs the rules, and decides the verdict. */
#pragma once

#include "findings/finding.h"

#define NO_LIMIT UINT64_MAX

struct ignore {
    enum rule_id rule;
    const char *file; /* NULL: everywhere */
};

enum fail_on { FAIL_ON_UNSAID, FAIL_ON_ERROR, FAIL_ON_WARNING, FAIL_ON_NOTE };

struct policy {
    uint64_t max_recordings, no_recordings_after, max_memory, max_growth;
    uint64_t stall_after; /* in microseconds; 0 if it is to be judged from the run */
    bool allow_no_graphs;
    VECTOR(struct ignore) ignores;
    enum fail_on fail_on;
    const struct baseline *baseline; /* NULL if there is none */
    uint64_t tolerance;              /* in percent */
};

struct outcome {
    enum exit_status status;
    finding_list findings;
    uint64_t ignored;
    string_list why_inconclusive; /* why the run cannot pass even without an error */
    string_list notices;          /* what was left out, or could not be checked */
    string_list gone;             /* the baseline's findings that this run lacks */
};

/* Of the rules that look at one process at a time, for the processes whose traces are at hand. */
finding_list findings_within_processes(const struct job *job, const struct policy *policy);
struct outcome *judge(const struct job *job, const struct policy *policy);
const char *verdict_name(enum exit_status status);

#define RULE(id, name, severity, summary) \
    void check_##id(const struct job *job, const struct policy *policy, finding_list *findings);
#include "findings/rules.def"
