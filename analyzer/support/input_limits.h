/* Input may come from a stranger. docs/limits.md states these limits, and says why no real trace meets them. */
#pragma once

#include "base.h"

enum { MOST_FRAMES_IN_STACK = 4096, MOST_PROPERTIES = 16384 };

/* Exits with STATUS_USAGE, unless the user has lifted the limits. `what` is a plural, such as "frames in a stack". */
void refuse_beyond_limit(const char *file, uint64_t limit, const char *what);

/* From the first file on, the program is ended if it uses more processor time or memory than their bytes allow. */
void allow_for_file(const char *file);
void allow_for_bytes(uint64_t bytes);

/* What is used between these two calls is not the input's doing, and is not counted. */
void begin_uncounted_work(void);
void end_uncounted_work(void);
