/* Folds the groups that re-record for one cause, in all ranks, into one loop, and tells its story. */
#pragma once

#include "findings/finding.h"
#include "trend.h"

typedef VECTOR(const struct recording *) recording_list;

/* One process's share of a loop. */
struct loop_part {
    struct process *process;
    recording_list recordings; /* in order */
};

struct loop {
    uint64_t key;
    enum cause cause;
    bool by_cudagraph_trees;
    VECTOR(struct loop_part) parts;
    const struct loop_part *worst; /* the one with the most recordings, whose figures are quoted */
};

typedef VECTOR(struct loop) loop_list;

loop_list find_loops(const struct job *job, enum trend trend);
void release_loops(loop_list *loops);

/* Starts a finding with the loop's processes, steps and figures. */
struct finding *report_loop(finding_list *findings, enum rule_id rule, const struct loop *loop);
/* Adds what it costs, where it is recorded, its cause, and what to change. */
void tell_loop(struct finding *finding, const struct loop *loop);
/* Says so if the program keeps every executable of the loop. */
void tell_growing_cache(struct finding *finding, const struct loop *loop);

/* The user's line that led to a recording. */
struct place place_of_recording(const struct process *process, const struct recording *recording);
