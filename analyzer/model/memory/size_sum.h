#pragma once

#include "support/base.h"
#include "thresholds.h"

/* Sizes of tensors, summed so that padding can be told from a real change. */
struct size_sum {
    uint64_t small_bytes, large_bytes, large_count;
};

static inline void size_sum_add(struct size_sum *sum, uint64_t size)
{
    *(size <= ALLOCATOR_SLACK ? &sum->small_bytes : &sum->large_bytes) += size;
    sum->large_count += size > ALLOCATOR_SLACK;
}

static inline bool size_sums_differ(struct size_sum a, struct size_sum b)
{
    uint64_t change = MAX(a.large_bytes, b.large_bytes) - MIN(a.large_bytes, b.large_bytes);
    return a.small_bytes != b.small_bytes || change > ALLOCATOR_SLACK * MAX(a.large_count, b.large_count);
}
