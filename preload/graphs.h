/* Captures, graphs and executables. Handles are reused, so the trace knows them by ids that are not. */
#pragma once

#include "driver.h"
#include "shim.h"

extern unsigned open_captures;

/* Like capture_of_stream, but free of cost while nothing captures. */
static inline uint64_t open_capture_of(cu_handle stream)
{
    return UNLIKELY(__atomic_load_n(&open_captures, __ATOMIC_RELAXED)) ? capture_of_stream(stream) : 0;
}

struct before_instantiate {
    unsigned device;
    uint64_t device_bytes, host_bytes, time;
};

void on_capture_begin(cu_handle stream, int mode);
void on_capture_end(cu_handle stream, const cu_handle *graph, int result);
struct before_instantiate before_instantiate(void);
void on_instantiate(cu_handle executable, cu_handle graph, const struct before_instantiate *before);
void on_update(cu_handle executable, cu_handle graph);
void on_node_update(cu_handle executable);
void on_graph_launch(cu_handle executable, cu_handle stream);
void on_executable_destroy(cu_handle executable);
void on_graph_destroy(cu_handle graph);

/* Whether this thread began a capture that is still open. Needs the recorder's lock. */
bool thread_is_capturing(void);
/* Writes the live executables at the start of an epoch. Needs the recorder's lock. */
void graphs_restate(void);
