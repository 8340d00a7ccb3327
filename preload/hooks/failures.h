/* Calls that fail, and the first sign that the device has faulted. */
#pragma once

#include "lookup/cuda_abi.h"

#include <stdbool.h>

/* Whether the error ruins the context, so that almost every later call repeats it. */
bool is_sticky(int result);
/* `stream` is NULL if the call has none. `capture` is 0 unless the call itself took the stream out of one. */
void on_failure(const char *call, int result, cu_handle stream, uint64_t capture);
