/* What a process is known to have done that graphwatch does not follow, in words. Each gives NULL if there is none. */
#pragma once

#include "model/job/process.h"

const char *describe_unfollowed_calls(const struct process *process);
/* Needs the trace. */
const char *describe_foreign_collectives(const struct process *process);
const char *describe_full_tables(const struct process *process);
