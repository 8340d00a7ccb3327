/* The words of a verdict, which the terminal, JUnit and GitHub share. Nothing here is coloured. */
#pragma once

#include "gate/gate.h"

/* The lines under a finding's headline, each ending in a newline. */
const char *finding_details(const struct finding *finding);
/* "error[stale-address]" */
const char *finding_tag(const struct finding *finding);
/* "1 error, 2 warnings (2 processes, 40 steps, 312 recordings, 320 graph launches)" */
const char *outcome_totals(const struct job *job, const struct outcome *outcome);
