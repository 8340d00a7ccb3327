/* What reports say of the GPU's own times. Each gives NULL if there is nothing to say. */
#pragma once

#include "model/job/places.h"

/* "1.2 s in 400 replays; ..." */
const char *describe_gpu_time(const struct process *process);
/* A launch that CUPTI never saw finish, in a job that hung or was killed, and did not fault. */
const char *describe_stuck_launch(const struct process *process);
/* Why GPU time was asked for and is missing. */
const char *describe_missing_gpu_time(const struct process *process);

/* The oldest that CUPTI never saw finish, or NULL. */
const struct gpu_launch *first_unfinished_launch(const struct process *process);
/* "recording 2, replayed at train.py:60 in step 7" */
const char *name_launch(uint64_t recording, struct place place, uint64_t step);
/* ", nor had 3 later launches", or "" */
const char *mention_later_launches(uint64_t count);
