/* For the calls that come by the million. Between two of them the program pushes the shim out of the processor's
 * caches, so they lie side by side, and what they seldom need is kept out of them. */
#pragma once

#include "shim.h"

#include <errno.h>

enum { CACHE_LINE = 64 };

#define HOT __attribute__((hot))
#define HOT_DATA __attribute__((section(".data.hot")))
#define CALLEES_INLINED __attribute__((flatten))
#define RARE __attribute__((cold, noinline))

/* &errno, without the call into libc. */
static inline int *place_of_errno(void)
{
    static THREAD_LOCAL int *place;
    return LIKELY(place) ? place : (place = &errno);
}
