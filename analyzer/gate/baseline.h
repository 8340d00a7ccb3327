/* An earlier run's `check --json`, and how this run's findings stand against it. */
#pragma once

#include "outcome.h"

/* Fails, with the cause, if the file is not a baseline. */
const struct baseline *baseline_read(const char *path);
/* Gives each finding its standing, and lists in the outcome those of the baseline that are gone. */
void compare_with_baseline(const struct job *job, const struct policy *policy, finding_list *findings,
                           struct outcome *outcome);
/* "new", "known" or "worse"; NULL without a baseline */
const char *standing_name(enum standing standing);
