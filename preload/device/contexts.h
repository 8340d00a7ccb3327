/* Primary contexts: they let the shim ask about a device that is not the thread's, and their end frees memory. */
#pragma once

#include "lookup/cuda_abi.h"

#include <stdbool.h>

void on_primary_retain(cu_handle context, int device);
/* NULL if the program has never retained it. */
cu_handle primary_context(int device);
/* Whether the program has had it, and it has ended since. */
bool primary_is_dead(int device);
/* A live context on the device, the thread's own if that will do. NULL if there is none: the shim never makes one. */
cu_handle context_on(unsigned device);
