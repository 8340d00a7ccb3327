/* All that is known of one process. */
#pragma once

#include "churn.h"
#include "history.h"

struct property {
    const char *key, *value;
};

struct kernel_counts {
    uint64_t step, in_graphs, eager;
};

/* The whole steps that follow the middle graph launch. */
struct steady_state {
    bool begun;
    struct kernel_counts first, last;
    number_list eager_by_frame; /* sampled, by the innermost frame that is not the framework's */
};

struct process {
    struct trace trace;
    struct symbols symbols;

    /* From the survey */
    VECTOR(struct property) properties;
    long rank, world_size; /* -1 if unknown */
    uint64_t duration, events;
    bool used_device;
    const char *loss;        /* the first thing that the shim could not record */
    const char *failed_call; /* the last one */
    uint64_t failed_result;

    /* From the second reading */
    struct steps steps;
    struct bodies bodies;
    struct history history;
    struct churn churn;
    struct steady_state steady;
    struct kernel_counts kernels;
    uint64_t launches, last_launch_time, updates, tensor_events, collectives;
    uint64_t peak_allocated, peak_reserved;
};

/* Reads who the process is and where its loops are. */
void process_survey(struct process *process);
/* Reads the rest. */
void process_replay(struct process *process);

/* Programs destroy their executables as they exit, so this asks about the time of the last launch. */
static inline bool is_alive_at_end(const struct process *process, const struct recording *recording)
{
    return recording->launches_before_destroy >= process->launches;
}

/* NULL if the trace does not say. */
const char *process_property(const struct process *process, const char *key);
/* "rank 3", or "process 4711" */
const char *process_name(const struct process *process);
