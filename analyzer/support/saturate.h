#pragma once

#include <stdint.h>

/* A cast is undefined for a number that does not fit, and a trace can hold any figures. */
static inline uint64_t saturated(double value)
{
    return value >= 0x1p64 ? UINT64_MAX : value > 0 ? (uint64_t)value : 0;
}
