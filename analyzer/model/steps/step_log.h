/* What steps do again and again, as far as rare records tell it. */
#pragma once

#include "model/code/symbols.h"
#include "support/table.h"

enum habit_kind {
    HABIT_WAIT,
    HABIT_DRIVER_CALL,
    HABIT_DRIVER_RELEASE,
    HABIT_DRIVER_REFUSAL,
    HABIT_EAGER_KERNELS,
    HABIT_IDLE
};

/* One stack's, from the second step on. */
struct habit {
    uint64_t key;
    enum habit_kind kind;
    struct site site;
    uint64_t count, steps, last_step;
    uint64_t late_count; /* of eager kernels: in the second half of them all */
    UT_hash_handle hh;
};

struct work_so_far {
    uint64_t launches, graph_kernels, eager_kernels;
};

/* Of the steps from the first that launched a graph to the last. */
struct graph_usage {
    uint64_t graphed_steps, graph_kernels;
    uint64_t quiet_steps;         /* graphed ones with far fewer kernels outside graphs than inside */
    uint64_t eager_steps;         /* with kernels, and no launch */
    uint64_t kernels_of_the_rest; /* outside graphs, in the steps that are not quiet */
};

struct graph_skip {
    const char *reason;
    struct place place; /* that it names */
    struct site site;
};

struct compilation {
    struct place function;
    const char *guard, *failure;
    uint64_t began, microseconds, frame;
};

struct step_log {
    struct habit *habits;
    number_list ends; /* the time at which every `stride`th step ended */
    uint64_t stride, steps;
    struct work_so_far at_last_end;
    struct graph_usage use;
    uint64_t later_eager_steps, later_kernels; /* since the last launch */
    VECTOR(struct graph_skip) skips;
    VECTOR(struct compilation) compilations;
};

struct habit *step_log_note(struct step_log *log, enum habit_kind kind, struct site site, uint64_t step,
                            uint64_t count);
void step_log_end_step(struct step_log *log, uint64_t time, struct work_so_far work);
/* The median over the second half of the steps; 0 if there are too few. */
uint64_t step_log_usual_time(const struct step_log *log);
/* To within the stride. */
uint64_t step_log_step_at(const struct step_log *log, uint64_t time);
