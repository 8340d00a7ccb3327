/* The names of launched kernels. Each is asked for at its first launch: after a fault the driver may not answer, and
 * the handle may be dead. Call these without the recorder's lock. */
#pragma once

#include "lookup/cuda_abi.h"

#include <stdbool.h>

/* The id of the name's string; 0 if the driver is too old to tell. Takes either kind of handle. */
uint32_t kernel_name_id(cu_handle function);
/* Like it, but gives up rather than take the lock. */
bool kernel_name_is_cached(cu_handle function, uint32_t *name);
/* Unloading code frees its handles for other kernels. */
void kernel_names_forget(void);
