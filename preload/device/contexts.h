/* Primary contexts: they let the shim ask about a device that is not the thread's, and their end frees memory. */
#pragma once

#include "lookup/cuda_abi.h"

#include <stdbool.h>

void on_primary_retain(cu_handle context, int device);
void on_primary_release(int device);
/* NULL if the program has never retained it. */
cu_handle primary_context(int device);
/* Whether the program has had it, and it has ended since. */
bool primary_is_dead(int device);
/* A live context on the device, the thread's own if that will do. NULL if there is none: the shim never makes one. */
cu_handle context_on(unsigned device);
/* NULL is the current one. */
unsigned device_of_context(cu_handle context);

/* A bit for each device on which the process has allocated memory or made an executable. */
uint64_t devices_in_use(void);
void note_device_in_use(unsigned device);
