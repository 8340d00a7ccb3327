/* Memory that comes from the driver. */
#pragma once

#include "cuda_abi.h"
#include "trace_format.h"

#include <stdbool.h>

/* Fills in the device, the stack, and whether NCCL is asking. */
void on_allocate(struct record_allocate allocation);
void on_create_physical(uint64_t handle, size_t size, const struct cu_allocation_properties *properties);
/* A `span` other than 0 releases every mapping within it. Returns a note for after_release. */
uint64_t on_release(enum memory_kind kind, cu_address address, size_t span, cu_handle stream);
/* Brings the memory back if the call failed. */
void after_release(uint64_t note, int result);

/* These need the recorder's lock. */
bool memory_is_near_allocation(uint64_t word);
void memory_restate(void);
