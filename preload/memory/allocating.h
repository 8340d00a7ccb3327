/* The driver's allocating calls: what kind of memory each gave, and on which device. All take the call's result. */
#pragma once

#include "lookup/cuda_abi.h"
#include "trace_format.h"

/* For memory of the current context's device. The address is 0 if the call failed. */
void on_allocate(int result, struct record_allocate allocation);
void on_create_physical(int result, const uint64_t *handle, size_t size,
                        const struct cu_allocation_properties *properties);
/* `pool` is NULL for the current pool of the stream's device. */
void on_allocate_in_stream(int result, const cu_address *address, size_t size, cu_handle pool, cu_handle stream);
void on_allocation_node(int result, const struct cu_allocation_node *node);
void on_any_node(int result, const struct cu_any_node *node);
/* `context` is the one that closes the import when it ends, or NULL. */
void on_import(int result, const cu_address *address, cu_handle context);

void before_primary_retain(int device);
