/* The microseconds that the walk under way has had a processor for. On a crowded machine, one that loses its processor
 * must neither give up for that, nor earn a longer pause. It needs the GIL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void walk_clock_start(void);
uint64_t walk_clock_now(void);
/* Cheaper than the comparison. */
bool walk_clock_is_past(uint64_t deadline);
