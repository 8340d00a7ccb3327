/* Output for GitHub Actions. */
#pragma once

#include "gate/gate.h"

#include <stdio.h>

/* Workflow commands, which the runner picks out of either output stream. */
void write_annotations(FILE *stream, const struct outcome *outcome);
/* Markdown */
void write_job_summary(FILE *file, const struct job *job, const struct policy *policy, const struct outcome *outcome);
