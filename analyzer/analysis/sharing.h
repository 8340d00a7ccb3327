#pragma once

#include "model/job/job.h"

/* Says that other processes use the card, if the traces show or suggest it. Otherwise NULL. */
const char *describe_sharing(const struct job *job, const struct process *process, const struct device *device);
