/* Counts each communicator's calls, for a reader that missed some. All of these need the recorder's lock. */
#pragma once

#include "lookup/cuda_abi.h"
#include "trace_format.h"

void nccl_count_call(unsigned direction, const struct record_collective *collective);
void nccl_forget_counts(cu_handle communicator);
void nccl_restate(void);
