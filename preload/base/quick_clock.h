/* CLOCK_MONOTONIC for the calls that come by the million. It can be a microsecond off, and so step back as much. */
#pragma once

#include <stdint.h>

uint64_t quick_clock_us(void);
/* What it last gave this thread. */
uint64_t quick_clock_last_us(void);
