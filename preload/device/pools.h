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

/* Pages that a pool hands out again are on the same device, and have not made it grow, so the driver need not be
 * asked. They are known by this key until a pool is seen to shrink. */
uint64_t pool_pages_of(cu_address address, size_t size, cu_handle pool, cu_handle stream);
/* -1 if they are not known. */
int pool_device_of_pages(uint64_t pages);
void pool_note_pages(uint64_t pages, unsigned device);
void pools_forget_pages(void);
