/* Places in the program. */
#pragma once

#include "support/base.h"

/* As the trace gives it. `context` is for a stack that holds no line of the program's: the one that set it going. */
struct site {
    uint32_t stack, context;
};

/* For tables by site and kind. Two small numbers that are mixed with each other give the hash of many other pairs. */
static inline uint64_t site_key(struct site site, unsigned kind)
{
    return mix(mix(0, (uint64_t)site.stack << 32 | site.context), kind);
}

/* As people know it. */
struct place {
    const char *file; /* for native code without line numbers, its module; empty if nothing is known */
    uint64_t line;    /* 0 if unknown */
    const char *function;
};

/* train.py:60 */
const char *place_name(struct place place);
bool same_place(struct place a, struct place b);
/* Equal for places that are the same. */
uint64_t place_key(struct place place);
