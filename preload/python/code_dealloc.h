/* Generated code is soon freed, and the next code object gets its address. Before Python 3.12 nothing in a code object
 * tells the two apart short of reading all of its names and lines, so the shim counts the frees at each address. */
#pragma once

#include "base/shim.h"

/* Addresses share counters. A neighbour's free only makes a stack look new, and so be worked out again. */
enum { DEALLOC_COUNTER_BITS = 10 };

extern uint32_t dealloc_counts[1 << DEALLOC_COUNTER_BITS];

static inline uint32_t *dealloc_count_at(const void *code)
{
    return &dealloc_counts[(uintptr_t)code * GOLDEN_RATIO >> (64 - DEALLOC_COUNTER_BITS)];
}

/* Needs no GIL. Call it once, before any frame is read. */
void code_dealloc_watch(void *code_type);
