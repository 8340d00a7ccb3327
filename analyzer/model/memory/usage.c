#include "usage.h"

uint64_t usage_total(const struct usage *usage)
{
    uint64_t total = 0;
    for (enum part part = 0; part < PART_COUNT; part++)
        total += usage->parts[part];
    return total;
}

static void merge_pairs(struct timeline *timeline)
{
    for (uint64_t at = 0; at < timeline->count; at++)
        if (at % 2 == 0 || timeline->points[at].in_use >= timeline->points[at / 2].in_use)
            timeline->points[at / 2] = timeline->points[at];
    timeline->count = (timeline->count + 1) / 2;
    timeline->stride *= 2;
}

void timeline_extend(struct timeline *timeline, uint64_t tick, const struct usage *usage)
{
    timeline->stride = MAX(timeline->stride, 1);
    tick = MIN(tick, INT64_MAX);
    while (tick / timeline->stride >= TIMELINE_POINTS)
        merge_pairs(timeline);
    while (timeline->count <= tick / timeline->stride)
        timeline->points[timeline->count++] = *usage;
}
