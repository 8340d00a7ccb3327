/* A kernel's name and the layout of its parameters, asked for once and written once. */
#pragma once

#include "base/containers.h"
#include "lookup/cuda_abi.h"
#include "trace_format.h"

struct kernel_info {
    uint64_t id;
    enum { NO_LIST, LIST_WITH_START, LIST_WITH_SCALARS } list_form; /* of ATen's, as its first parameter */
    LIST_OF(struct record_kernel_parameter) parameters;
};

/* Takes the two handles of a kernel node. Call it without the recorder's lock. NULL once recording has stopped. */
const struct kernel_info *kernel_info_of(cu_handle function, cu_handle kernel);
