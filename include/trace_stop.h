/* Why recording stopped, from the header's stop_errno, in the same words for the shim and the analyzer. */
#pragma once

#include <errno.h>
#include <string.h>

enum { STOP_CONTENTS_LOST = ENODATA };

static inline const char *trace_stop_reason(int error)
{
    if (error == STOP_CONTENTS_LOST)
        return "the file was cut short or overwritten, or its file system failed";
    return error == ENOENT || error == ESTALE ? "the file was moved, deleted or replaced" : strerror(error);
}
