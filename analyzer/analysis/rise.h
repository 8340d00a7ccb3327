/* Whether a staircase of memory goes on rising, and since when. docs/analysis.md gives the reasoning. */
#pragma once

#include "model/memory/staircase.h"

struct rise {
    uint64_t since, until; /* the steps of its first and last stair */
    double bytes_per_step; /* over its second half; 0 if there is no such rise */
};

/* The rise that was still going on at the step `end`. */
struct rise find_rise(const struct staircase *stairs, uint64_t end);
