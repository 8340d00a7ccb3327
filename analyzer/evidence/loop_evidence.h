/* What unbounded-rerecord and slow-settling share: a loop's cost, its places and its cause. */
#pragma once

#include "analysis/loops.h"
#include "findings/rule.h"

JSON_FIGURE(RECORDINGS, "recordings", COUNT);
TEXT_FIGURE(RUN_STEPS, "run_steps", COUNT);
TEXT_FIGURE(BY_CUDAGRAPH_TREES, "by_cudagraph_trees", FLAG);

/* The evidence of each is a struct loop. The rank with the most recordings speaks. */
void report_loops(const struct search *search, struct process *process, enum trend trend);
void explain_loop(struct finding *finding);
void say_loop(struct wording *wording, const struct finding *finding);

static inline bool is_of_several_ranks(const struct finding *finding)
{
    return finding->processes.count > 1 || finding->speaker->world_size > 1;
}
