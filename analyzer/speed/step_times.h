/* Where the host's time goes, in each phase of a run.
 *
 * The time between two events is measured, and laid to what the later one did. A long pause is laid to where samples
 * found the working thread, in that pause or in others between the same two stacks. */
#pragma once

#include "model/job/process.h"

/* SPENT(id, key, words, is_measured) */
#define WAYS_OF_SPENDING(SPENT) \
    SPENT(EAGER, "eager", "launching eager kernels", false) \
    SPENT(REPLAY, "replay", "replaying graphs", false) \
    SPENT(DEVICE, "device", "waiting for the device", true) \
    SPENT(RANKS, "ranks", "waiting for other ranks, or the device", true) \
    SPENT(DATA, "data", "waiting for data", false) \
    SPENT(ALLOCATING, "allocating", "allocating from the driver", false) \
    SPENT(RECORDING, "recording", "recording graphs", true) \
    SPENT(COMPILING, "compiling", "compiling", false) \
    SPENT(OTHER, "other", "other work on the host", false)

#define SPENT_ID(id, ...) SPENT_##id,
enum spent { WAYS_OF_SPENDING(SPENT_ID) SPENT_COUNT };

extern const struct way_of_spending {
    const char *key, *words;
    bool is_measured;
} ways_of_spending[SPENT_COUNT];

struct spent_at {
    enum spent how;
    struct site site;
    uint64_t microseconds;
};

enum { SLOWEST_STEPS = 3 };

struct slow_step {
    uint64_t step, microseconds;
    struct spent_at longest; /* its longest stretch between two events */
};

/* Of its steady steps, or of all its time if it has no steps of its own. */
struct phase_time {
    const struct phase *phase;
    uint64_t steps, first_step, last_step;
    uint64_t median, p99;
    uint64_t microseconds, by_way[SPENT_COUNT];
    VECTOR(struct spent_at) lines; /* by place, the dearest first */
    struct slow_step slowest[SLOWEST_STEPS];
    uint64_t launches, eager_kernels, graph_kernels;
    uint64_t gpu_microseconds; /* of its replays, with --gpu-time */
};

typedef VECTOR(struct phase_time) phase_time_list;

/* Reads the trace again. The caller releases the list. */
phase_time_list time_phases(const struct process *process);
void release_phase_times(phase_time_list *times);
/* The one with steps that took longest, or NULL. */
const struct phase_time *main_phase_time(const phase_time_list *times);
/* Per step, if it has steps. */
uint64_t in_a_step(const struct phase_time *time, uint64_t total);

enum bound { BOUND_UNKNOWN, BOUND_BY_HOST, BOUND_BY_DEVICE };
enum bound bound_of(const struct phase_time *time);

/* The steps of the phase that follow its warm-up; none if `last` is 0. */
struct steady_steps {
    uint64_t first, last;
};
struct steady_steps steady_steps_of(const struct process *process, const struct phase *phase);
/* The stack of a record that is a sign of the program's own work, or NULL. */
const struct frame *stack_of_work(const struct symbols *symbols, const struct record *record);
