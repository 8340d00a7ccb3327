/* For the calls that come by the million. Between two of them the program pushes the shim out of the processor's
 * caches, so each is compiled as one piece, which lies beside the others, and what it seldom needs is kept out. */
#pragma once

#include "shim.h"

#include <errno.h>

#define FREQUENT __attribute__((hot, flatten))
#define RARE __attribute__((cold, noinline))

/* &errno, without the call into libc. */
static inline int *place_of_errno(void)
{
    static THREAD_LOCAL int *place;
    return LIKELY(place) ? place : (place = &errno);
}
