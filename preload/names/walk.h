/* Writes down what the interpreter knows. All of this needs the GIL, and not the recorder's lock. */
#pragma once

#include "trace_format.h"

#include <stdbool.h>

struct walk_cost {
    uint64_t microseconds, of_which_in_libraries;
};

struct walk_cost walk_and_write(enum walk_reason reason, bool in_libraries_too);
/* Of the exception that ended the program, if one did. */
void write_exception(void);
/* The `wanted` thread may have ended, and then the main thread stands for it. */
void write_whereabouts(const char *wanted);
void write_idle_sample(const char *wanted);
