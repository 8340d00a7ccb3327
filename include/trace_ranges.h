/* What the writer and the readers of NVTX ranges agree on. */
#pragma once

/* A range that is pushed and popped has no id. When too many are open, the oldest is forgotten. */
enum { RANGE_PUSHED = 0, TRACE_MAX_OPEN_RANGES = 1024 };
