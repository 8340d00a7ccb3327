/* An earlier run's `check --json`, and how this run's findings stand against it. */
#pragma once

#include "gate.h"

enum { DEFAULT_TOLERANCE_PERCENT = 10 };

/* The figures of a job: each is that of its worst process, save that kernels are summed. */
struct job_totals {
    uint64_t steps, recordings, launches, peak_allocated, peak_reserved, graph_kernels, eager_kernels;
    bool autotuned;
};

struct old_finding {
    enum rule_id rule;
    enum severity severity;
    const char *cause, *headline;
    struct place place; /* the guilty one */
    VECTOR(struct figure) figures;
};

struct baseline {
    struct job_totals totals;
    VECTOR(struct old_finding) findings;
};

/* Fails, with the cause, if the file is not a baseline. */
const struct baseline *baseline_read(const char *path);
struct job_totals totals_of(const struct job *job);
bool exceeds_tolerance(double now, double before, const struct policy *policy);
/* Gives each finding its standing, and lists in the outcome those of the baseline that are gone. */
void compare_with_baseline(const struct job *job, const struct policy *policy, finding_list *findings,
                           struct outcome *outcome);
/* "new", "known" or "worse"; NULL without a baseline */
const char *standing_name(enum standing standing);
