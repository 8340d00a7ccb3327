/* Infers a program's steps from its stacks, with two clocks.
 *
 * A pass is one turn of the loop that calls graphs: a micro-batch, an evaluation batch, a request. A new one begins
 * when a line that launches graphs is entered again, or when an executable is launched again.
 * Without graphs, calls of models take their place, and without those, an allocation that recurs through the run.
 * A step ends where the optimizer runs, if the program trains with one. Otherwise it begins in a library's routine for
 * a step, if frameworks.def knows one. Otherwise steps are the passes that follow start-up.
 * With --step-range, the program's own NVTX ranges begin the steps instead.
 *
 * The trace is read twice: the first time to find those lines, and the second to count. */
#pragma once

#include "ranges.h"
#include "start_up.h"

enum activity { ACTIVITY_ALLOCATE, ACTIVITY_FREE, ACTIVITY_CAPTURE, ACTIVITY_LAUNCH };

struct thread_position {
    uint64_t thread;
    uint32_t call, step_line;
};

struct steps {
    call_site_list sites;
    VECTOR(struct thread_position) threads;
    size_t thread;
    uint64_t settled_calls; /* plus one: more tensors within these calls change nothing; or 0 */

    uint64_t interval, launches, launches_in_interval;
    first_launch_list first_launches;
    struct work work;

    struct ranges first_pass_ranges;
    string_list range_names; /* the first few */
    bool from_ranges, range_has_begun;

    bool worked; /* the model has run since the optimizer last did */
    bool sees_tensors, optimizer_was_captured;

    uint32_t recurring_allocation; /* the stack that begins each pass, if no call does */
    uint32_t optimizer;            /* the call that ends each step; 0 if steps are passes */
    uint64_t optimizer_runs_left, optimizers_in_turn;
    routine_set routines;
    uint64_t work_in_calls, open_captures;
    uint32_t loop;                  /* one more than the call that stands for the loop under way; 0 during start-up */
    bool evaluates;                 /* the latest call of a model is no part of training */
    uint32_t step_line;             /* the line of a library that begins each step, or 0 */
    bool has_start_up, in_start_up; /* for steps that are passes: warm-up replays come first */
    uint64_t start_up_passes;
    bool step_done, no_kernel_since_workspace, follows_segment;
    uint64_t step, pass; /* both 0 during start-up, except that an optimizer or a range makes it part of step 1 */
};

void steps_switch_thread(struct steps *steps, uint64_t thread);
/* `detail` is the recording of a launch, or the size of a tensor that is allocated; or 0. */
void steps_learn(struct steps *steps, const struct frame *stack, enum activity activity, uint64_t detail);
void steps_learn_kernels(struct steps *steps, uint64_t count);
/* Takes every record. */
void steps_learn_ranges(struct steps *steps, const struct symbols *symbols, const struct record *record);
void steps_finish_learning(struct steps *steps);
/* `detail` is the pass in which the same executable was last launched, or the size of a tensor; or 0. */
void steps_advance(struct steps *steps, const struct frame *stack, enum activity activity, uint64_t detail);
void steps_skip_to(struct steps *steps, uint64_t step, uint64_t pass);
void steps_note_kernels(struct steps *steps);
/* In both passes. A thread that waits for the device outside a call has left the one that it was in. */
void steps_note_wait(struct steps *steps, const struct frame *stack);
void steps_advance_by_range(struct steps *steps);

/* False if steps are merely passes. */
static inline bool steps_are_marked(const struct steps *steps)
{
    return steps->optimizer || steps->from_ranges || steps->step_line;
}

/* Whether step 0 is known to be start-up, and not just the part of step 1 before its first launch. */
static inline bool steps_know_start_up(const struct steps *steps)
{
    return steps->step_line || steps->has_start_up;
}

static inline bool steps_are_engines(const struct steps *steps)
{
    return steps->step_line && steps->routines & routines_that(ROLE_MAKES_ENGINE_STEP);
}

/* What marks the steps, in words. */
const char *steps_source(const struct steps *steps);
/* The line that a launch from this stack counts under; 0 for a backward pass. */
uint32_t launching_call(const struct frame *stack);
uint64_t last_pass_of_call(const struct steps *steps, uint32_t call);
