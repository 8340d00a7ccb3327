/* NCCL's numbers, as nccl.h defines them. */
#pragma once

#include "read/records.h"

/* "bf16" */
const char *nccl_type_name(uint64_t type);
/* "sum", or NULL for a call that reduces nothing. */
const char *nccl_operation_name(const char *call, uint64_t operation);
/* Of the call's count, which for a gather or a scatter is one rank's share. */
uint64_t collective_bytes(const struct record_collective *collective);
