/* Generated code dies young, and the next code object gets its address. Before Python 3.12 nothing in a code object
 * tells the two apart short of reading all of its names and lines, so the shim counts the deaths at each address. */
#pragma once

#include "base/shim.h"

/* Addresses share counters. A neighbour's death only makes a stack look new, and so be worked out again. */
enum { DEATH_COUNTER_BITS = 10 };

extern uint32_t code_deaths[1 << DEATH_COUNTER_BITS];

static inline uint32_t *deaths_at(const void *code)
{
    return &code_deaths[(uintptr_t)code * GOLDEN_RATIO >> (64 - DEATH_COUNTER_BITS)];
}

/* Needs no GIL. Call it once, before any frame is read. */
void code_deaths_watch(void *code_type);
