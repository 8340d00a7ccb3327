/* Input may come from a stranger. docs/limits.md states these limits, and says why no real trace meets them. */
#pragma once

#include "base.h"

enum { MOST_FRAMES_IN_STACK = 4096, MOST_PROPERTIES = 16384 };
/* One short record can use a whole graph again, which costs as much as the graph is large. */
enum { MOST_NODES_USED = 1 << 22, MOST_NODES_USED_PER_RECORD = 16 };

/* Exits with STATUS_USAGE, unless the user has lifted the limits. `what` is a plural, such as "frames in a stack". */
void refuse_beyond_limit(const char *file, uint64_t limit, const char *what);
