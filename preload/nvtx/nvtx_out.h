/* Shows what the shim sees in the timeline of a tool such as Nsight Systems, in the NVTX domain "graphwatch".
 * Without a tool these do nothing. Call them without the recorder's lock. */
#pragma once

#include <stdint.h>

/* Returns an id for nvtx_out_end, or 0. */
__attribute__((format(printf, 1, 2))) uint64_t nvtx_out_begin(const char *format, ...);
void nvtx_out_end(uint64_t id);
