/* What reports say of the GPU's own times. Each gives NULL if there is nothing to say. */
#pragma once

#include "findings/finding.h"

/* "1.2 s in 400 replays; ..." */
const char *describe_gpu_time(const struct process *process);
/* The launches that CUPTI never saw finish, in a job that faulted, hung or was killed. */
const char *describe_unfinished_launches(const struct process *process);
/* Why GPU time was asked for and is missing. */
const char *describe_missing_gpu_time(const struct process *process);
