/* The captures that are open, the streams in them, and the work that is issued meanwhile. */
#pragma once

#include "base/shim.h"
#include "lookup/driver.h"

extern unsigned open_captures;

static inline bool any_capture_is_open(void)
{
    return UNLIKELY(__atomic_load_n(&open_captures, __ATOMIC_RELAXED));
}

/* Like capture_of_stream, but free of cost while nothing captures. */
static inline uint64_t open_capture_of(cu_handle stream)
{
    return any_capture_is_open() ? capture_of_stream(stream) : 0;
}

/* `existing_graph` is NULL if the driver makes a new one. */
void on_capture_begin(cu_handle stream, int mode, cu_handle existing_graph);
/* Returns the capture that the stream was in. */
uint64_t on_capture_end(cu_handle stream, const cu_handle *graph, int result);
void on_wait_for_event(cu_handle stream);

/* After a kernel's launch while some capture is open. Returns whether it was captured. */
bool on_kernel_during_capture(cu_handle stream, cu_handle function);
void on_copy(cu_handle stream);
void on_memset(cu_handle stream);

/* These need the recorder's lock. The first answers from the shim's own table, so also once the capture is broken. */
uint64_t capture_joined_by(cu_handle stream);
/* Whether this thread began a capture that is still open. */
bool thread_is_capturing(void);
