/* Reads a trace's header, and lists its chunks in the order of reading. */
#pragma once

#include "trace.h"

/* Returns NULL, or the reason why nothing can be read. */
const char *trace_open(struct trace *trace, const char *path);
