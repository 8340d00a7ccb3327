/* The stream-ordered pools that this process has used. These ask the driver: call them without the recorder's lock. */
#pragma once

#include "lookup/cuda_abi.h"

void pool_note_use(cu_handle pool, int device);
/* Must come before the pool is destroyed, so that no other thread asks about a dead one. Returns as
 * pool_device would have. */
int pool_forget(cu_handle pool);
/* -1 if the pool has not been used. */
int pool_device(cu_handle pool);
/* What the driver has reserved for the device's pools. */
uint64_t pools_reserved(unsigned device);
