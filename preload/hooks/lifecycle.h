/* The trace opens at the first call that uses a GPU, and ends with the process. */
#pragma once

#include "trace/state.h"

bool recorder_start(void);

/* Opens the trace on first use. False means that calls are only passed through. */
static inline bool recorder_ready(void)
{
    return LIKELY(recorder_is_on()) || recorder_start();
}
