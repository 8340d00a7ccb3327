/* Whether other processes use the same card. */
#pragma once

#include "model/job/job.h"

struct sharing {
    const char *others;         /* the job's own processes on the card, such as "ranks 1-3"; or "" */
    uint64_t unexplained_bytes; /* 0 unless they suggest a stranger */
};

struct sharing find_sharing(const struct job *job, const struct process *process, const struct device *device);
/* NULL if the traces neither show nor suggest any. */
const char *describe_sharing(struct sharing sharing);
/* Its UUID, which is the same in every process; or NULL. */
const char *card_of(const struct process *process, uint64_t device);
bool lived_together(const struct process *a, const struct process *b);
