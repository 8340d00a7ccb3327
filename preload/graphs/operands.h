/* The buffers that a library call was given. Its kernels' own arguments are opaque. */
#pragma once

#include "base/shim.h"
#include "trace_format.h"

enum { MOST_OPERANDS = 24 };

struct operands {
    const char *call;
    size_t count;
    struct operand {
        uint64_t address;
        enum access access;
        const char *name;
    } items[MOST_OPERANDS];
};

/* Of the call that this thread is in while a capture is open, or NULL. */
extern THREAD_LOCAL const struct operands *operands_of_call;

void operands_add(struct operands *operands, const void *pointer, enum access access, const char *name);
/* Only as long as its items, and to be freed. NULL if there is no memory. */
struct operands *operands_copy(const struct operands *operands);
