#pragma once

#include "lookup/cuda_abi.h"

void report_memory_usage(void *address, int64_t size, size_t allocated, size_t reserved,
                         struct torch_device device) __asm__("_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");

/* Reports a block of the first device as allocated or, if the size is negative, as freed. */
static inline void report_block(uint64_t address, int64_t size)
{
    static size_t allocated;
    allocated += size;
    report_memory_usage((void *)address, size, allocated, allocated > 4 << 20 ? allocated : 4 << 20,
                        (struct torch_device){TORCH_DEVICE_CUDA, 0});
}
