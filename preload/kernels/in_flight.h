/* The kernels and graphs that have been launched, and are not yet known to have finished. A fault is among them. */
#pragma once

#include "eager_names.h"
#include "lookup/cuda_abi.h"

#include <stdbool.h>

/* When a wait began. What other threads launch meanwhile, it does not cover. */
struct launch_mark {
    uint64_t turn, graphs;
};

enum { RECENT_KERNELS = 64 };

/* One thread's latest kernels. An entry that is read just as it is written may mix two launches, which is harmless. */
struct kernel_ring {
    struct recent_kernel {
        uint64_t turn;
        cu_handle stream;
    } kernels[RECENT_KERNELS];
    uint64_t count;
    const struct name_log *names;
    uint64_t own_stream_key;            /* of the thread's per-thread stream */
    uint64_t turn_taken_us, next_claim; /* the latter is a value of `count` */
    uint64_t unread;                    /* while the rings are being merged */
    struct kernel_ring *next;
};

/* The first tells whether in_flight_take_turn must come before in_flight_add_kernel. */
bool in_flight_needs_turn(const struct kernel_ring *ring);
void in_flight_take_turn(struct kernel_ring *ring);
void in_flight_add_kernel(struct kernel_ring *ring, uint64_t launch, cu_handle stream);
struct launch_mark before_wait(void);
void on_stream_finished(cu_handle stream, struct launch_mark mark);
void on_context_finished(cu_handle context, struct launch_mark mark);
bool in_flight_has_seen_graphs(void);
/* Plus one; 0 for any other stream, and in a process with one device. */
uint64_t device_of_default_stream(cu_handle stream);

/* These need the recorder's lock. */
void in_flight_add_ring(struct kernel_ring *ring);
/* The stream has launched a graph, or waits for one. */
void in_flight_add_graph(uint64_t key_of_stream);
bool in_flight_has_graphs(uint64_t key_of_stream);
void in_flight_write_kernels(void);
