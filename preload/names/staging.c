#include "staging.h"

#include <stddef.h>

enum { MOST_KEPT = 64 };

static uint64_t addresses[MOST_KEPT];
static size_t added;

bool staging_lies_within(uint64_t address, uint64_t size)
{
    size_t count = __atomic_load_n(&added, __ATOMIC_RELAXED);
    for (size_t i = 0; i < count && i < MOST_KEPT; i++)
        if (__atomic_load_n(&addresses[i], __ATOMIC_RELAXED) - address < size)
            return true;
    return false;
}

void staging_add(uint64_t address)
{
    if (staging_lies_within(address, 1))
        return;
    __atomic_store_n(&addresses[added % MOST_KEPT], address, __ATOMIC_RELAXED);
    __atomic_store_n(&added, added + 1, __ATOMIC_RELAXED);
}
