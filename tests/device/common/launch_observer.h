/* The stand-in driver's private interface to the stand-in for CUPTI, as NVIDIA's has one to CUPTI. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    size_t nodes;
    bool faults; /* it, or earlier work in its context, will fault */
} ObservedLaunch;

/* The observer runs on the launching thread. NULL removes it. */
void cuStandInObserveLaunches(void (*observer)(const ObservedLaunch *launch));
