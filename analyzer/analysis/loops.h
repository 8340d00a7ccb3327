/* Joins a process's groups that re-record for one cause into one loop. */
#pragma once

#include "model/job/places.h"
#include "trend.h"

typedef VECTOR(const struct recording *) recording_list;

struct loop {
    uint64_t key; /* equal for the same loop in other ranks */
    enum cause cause;
    bool by_cudagraph_trees;
    recording_list recordings; /* in order */
};

typedef VECTOR(struct loop) loop_list;

/* The caller releases the list, and each loop's recordings. */
loop_list find_loops(const struct process *process, enum trend trend);
/* The user's line that led to a recording. */
struct place place_of_recording(const struct process *process, const struct recording *recording);
