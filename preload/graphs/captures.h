/* The start and end of captures, and the work that is issued while one is open. */
#pragma once

#include "device/open_captures.h"

/* `existing_graph` is NULL if the driver makes a new one. */
void on_capture_begin(cu_handle stream, int mode, cu_handle existing_graph);
void on_recapture_begin(cu_handle stream, int mode, cu_handle graph);
/* Returns the capture that the stream was in. */
uint64_t on_capture_end(cu_handle stream, const cu_handle *graph, int result);
void on_wait_for_event(cu_handle stream);

/* After a kernel's launch while some capture is open. Returns whether it was captured. */
bool on_kernel_during_capture(cu_handle stream, cu_handle function);
void on_copy(cu_handle stream, cu_address target, cu_address source);
void on_batched_copy(cu_handle stream);
void on_memset(cu_handle stream);
