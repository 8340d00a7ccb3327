/* One process's run as a chart shows it, in a space that does not depend on the run's length. */
#pragma once

#include "markers.h"
#include "memory_series.h"
#include "spans.h"

/* A group of recordings; or, last, all the groups that have no lane of their own. */
struct lane {
    const struct group *group; /* its first */
    uint64_t groups, recording_count, replay_count;
    struct spans recordings, replays; /* `first` is a recording's id */
};

/* How a recording stands to the one before it in its group. */
struct succession {
    const struct recording *previous;
    uint64_t other_addresses;
};

struct timeline {
    const struct process *process;
    struct spans steps;       /* `first` is the step */
    struct spans collectives; /* `first` is the id of the call's name; captured calls are not among them */
    VECTOR(struct lane) lanes;
    series_list memory;
    struct markers markers;
    struct succession_entry *successions;
};

/* Reads the trace once more. Each kind of thing gets about `points` spans. */
struct timeline timeline_of(const struct process *process, const struct outcome *outcome, size_t points);
struct succession succession_of(const struct timeline *timeline, uint64_t recording);
void timeline_release(struct timeline *timeline);
