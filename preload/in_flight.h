/* The kernels and graphs that have been launched, and are not yet known to have finished. A fault is among them. */
#pragma once

#include "cuda_abi.h"

/* How much had been launched when a wait began. What other threads launch meanwhile, it does not cover. */
struct launch_mark {
    uint64_t kernels, graphs;
};

void in_flight_add_kernel(uint32_t name, cu_handle stream);
struct launch_mark before_wait(void);
void on_stream_finished(cu_handle stream, struct launch_mark mark);
void on_context_finished(struct launch_mark mark);

/* These need the recorder's lock. */
void in_flight_add_graph(cu_handle stream);
void in_flight_write_kernels(void);
