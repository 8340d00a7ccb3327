#include "usage.h"

uint64_t usage_total(const struct usage *usage)
{
    uint64_t total = 0;
    for (enum part part = 0; part < PART_COUNT; part++)
        total += usage->parts[part];
    return total;
}

static void merge_pairs(struct usage_history *usage_history)
{
    for (uint64_t at = 0; at < usage_history->count; at++)
        if (at % 2 == 0 || usage_history->points[at].in_use >= usage_history->points[at / 2].in_use)
            usage_history->points[at / 2] = usage_history->points[at];
    usage_history->count = (usage_history->count + 1) / 2;
    usage_history->stride *= 2;
}

void usage_history_extend(struct usage_history *usage_history, uint64_t tick, const struct usage *usage)
{
    usage_history->stride = MAX(usage_history->stride, 1);
    tick = MIN(tick, INT64_MAX);
    while (tick / usage_history->stride >= USAGE_POINTS)
        merge_pairs(usage_history);
    while (usage_history->count <= tick / usage_history->stride)
        usage_history->points[usage_history->count++] = *usage;
}
