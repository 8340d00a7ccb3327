/* What to tell of a trace that reached its size cap. Each returns NULL if there is nothing to say. */
#pragma once

#include "model/job/process.h"

const char *describe_size_cap(const struct process *process);
/* What the rules could not check because of it. */
const char *describe_size_cap_losses(const struct process *process);
