/* Where the pointers lie in the parameters of kernels whose source is known, and what the kernels do with them. */
#pragma once

#include "support/base.h"
#include "trace_format.h"

/* Pointers in a row. Of a list, only so many are in use as one of the node's figures says. */
struct pointer_run {
    uint64_t first, count; /* the former in bytes, from the start of the parameter */
    enum access access;
    enum { ALL_IN_USE, UP_TO_GRID_X, UP_TO_GRID_Y, UP_TO_LIST_LENGTH } in_use;
};

typedef VECTOR(struct pointer_run) pointer_runs;

/* `kernel` is the mangled name, and `type` the parameter's demangled one. Empty if its layout is unknown. */
pointer_runs pointers_in(const char *kernel, const char *type, uint64_t size);
