/* When graph launches ran on the GPU, in a trace that was recorded with --gpu-time. */
#pragma once

#include "recording.h"
#include "support/table.h"

/* A launch whose end has not been seen. */
struct gpu_launch {
    uint64_t key; /* CUPTI's number for it */
    struct recording *recording;
    uint64_t time, position, stream, step;
    uint32_t stack;
    uint64_t unfinished_at; /* when CUPTI last had no end for it; or 0 */
    bool has_early_run;     /* CUPTI's record came before the launch's own */
    struct record_gpu_run early_run;
    UT_hash_handle hh;
};

/* In nanoseconds since the start of the trace. */
struct gpu_span {
    uint64_t device, start, end;
};

struct gpu_time {
    bool was_on;
    const char *problem;     /* why it did not start, or stopped */
    uint64_t began, stopped; /* `stopped` is 0 if it never did */
    uint64_t timed_launches, nanoseconds, idle_nanoseconds;
    struct recording *last_launched;
    struct gpu_launch *pending; /* oldest first */
    VECTOR(struct gpu_span) spans;
    /* The launches that the trace ends without seeing finish, though CUPTI was asked. Oldest first. */
    VECTOR(struct gpu_launch) unfinished;
};
