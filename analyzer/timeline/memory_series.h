/* Every change of each device's memory, in a bounded space. When it is full, each stretch of time keeps only the moment
 * at which most was in use; as with spans, the first and the latest changes stay as they are. */
#pragma once

#include "load/loader.h"

struct level {
    uint64_t time, in_use;
    uint64_t parts[PART_COUNT];
};

struct memory_series {
    uint64_t device;
    VECTOR(struct level) levels; /* each holds until the next */
    size_t limit;
    uint64_t grain;
};

typedef VECTOR(struct memory_series) series_list;

/* One for each device that the process used. They share the limit. */
series_list memory_series_for(const struct process *process, size_t limit);
/* Call it after each record. */
void memory_series_follow(series_list *all_series, const struct loader *loader, const struct record *record);
void memory_series_release(series_list *all_series);
bool series_has_part(const struct memory_series *series, enum part part);
