#pragma once

#include <stddef.h>

/* Calls `work` once for each index, on as many threads as this process may run at once. */
void in_parallel(size_t count, void (*work)(void *context, size_t index), void *context);
