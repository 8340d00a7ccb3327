/* Samples the driver's own figures. All but the last two ask the driver: call them without the recorder's lock. */
#pragma once

#include "lookup/cuda_abi.h"
#include "trace_format.h"

#include <stdbool.h>

/* These bracket each call that changes memory, with its records. A sample that overlaps another thread's call could
 * disagree with the records before it, and is dropped. */
void device_memory_call_begins(void);
void device_memory_call_ends(void);

/* Takes a sample now. */
void device_memory_sample(unsigned device);
/* Samples every device in use, if the rate limit allows. */
void device_memory_sample_if_due(void);
/* After an allocation or a release: decides whether it deserves a sample. */
void device_memory_after_change(enum memory_kind kind, unsigned device);
void device_memory_after_executable_destroy(void);
void device_memory_after_graph_launch(bool first_of_executable);
void on_pool_trim(cu_handle pool);
/* `device` is pool_forget's answer. */
void after_pool_destroy(cu_handle pool, int device, int result);
/* The used bytes of the device, unrecorded; 0 if they cannot be read. */
uint64_t device_memory_used(unsigned device);

/* These need the recorder's lock. The smallest device's size is 0 before the first sample. */
uint64_t device_memory_smallest_total(void);
void device_memory_restate(void);
