/* NCCL's collectives, sends and receives, and the buffers that are registered for them. */
#pragma once

#include "lookup/cuda_abi.h"
#include "trace_format.h"

#include <stdbool.h>

/* One for each wrapper. Its first call fills in what follows from the name. */
struct collective_call {
    const char *name;
    uint32_t name_id, direction;
};

void on_collective(struct collective_call *call, cu_handle communicator, cu_handle stream,
                   struct record_collective *collective);
void on_register(cu_handle communicator, const void *buffer, size_t bytes, bool is_window);
void on_deregister(cu_handle communicator, bool is_window);
