/* A server's graphs, folded by the size that each was captured for. */
#pragma once

#include "model/job/process.h"

struct size_total {
    const struct captured_size *size;
    uint64_t graphs, replays;
    uint64_t executable_bytes; /* of those that were alive at the end */
    uint64_t pool_bytes;       /* what their captures added to pools, which later captures share */
};

typedef VECTOR(struct size_total) size_total_list;

/* Smallest first. It is empty unless there are several sizes. The caller releases it. */
size_total_list totals_by_size(const struct process *process);
