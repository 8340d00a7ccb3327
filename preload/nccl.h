#pragma once

#include "cuda_abi.h"
#include "trace_format.h"

#include <stdbool.h>

/* NCCL calls itself through the names that we export. These return true for the program's own, outermost call. */
bool nccl_enter(void);
bool nccl_leave(void);
bool inside_nccl(void);

void on_collective(const char *call, cu_handle communicator, cu_handle stream, struct record_collective collective);
void on_communicator(cu_handle communicator, const struct nccl_id *id, int rank, int size);
