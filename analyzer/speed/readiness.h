/* What in the steady steps of an eager job would break a capture, or spoil its replays. */
#pragma once

#include "step_times.h"

/* OBSTACLE(id, key, what, cure) */
#define OBSTACLES(OBSTACLE) \
    OBSTACLE(WAIT, "wait", "waits for the device", "keep the value on the device, or read it after the replay") \
    OBSTACLE(PAGEABLE, "pageable-copy", "copies from pageable memory", "copy into a lasting tensor before the replay") \
    OBSTACLE(SHAPE, "varying-shape", "allocates other sizes from step to step", \
             "pad to a few fixed sizes, each with its graph") \
    OBSTACLE(THREAD, "other-thread", "uses CUDA on another thread", \
             "capture with capture_error_mode=\"thread_local\", or pause that thread") \
    OBSTACLE(INPUT, "moving-input", "allocates an input anew", "allocate it once, and copy_() each batch into it")

#define OBSTACLE_ID(id, ...) OBSTACLE_##id,
enum obstacle_kind { OBSTACLES(OBSTACLE_ID) OBSTACLE_KINDS };

extern const struct obstacle_words {
    const char *key, *what, *cure;
} obstacle_words[OBSTACLE_KINDS];

struct obstacle {
    enum obstacle_kind kind;
    struct site site;
    uint64_t steps; /* of the steady ones, in which it was seen */
};

typedef VECTOR(struct obstacle) obstacle_list;

/* Reads the trace again. They come by kind, and then in the step's own order. The caller releases the list. */
obstacle_list find_obstacles(const struct process *process, const struct phase_time *time);
