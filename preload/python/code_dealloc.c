/* The type's destructor is wrapped, as the driver's functions are: the wrapper counts, and calls what was there. No
 * object lives longer for it, and Python code cannot see it. */
#include "code_dealloc.h"

#include <stddef.h>

enum { TYPE_DEALLOC = 48 };

typedef void (*destructor)(void *object);

uint32_t dealloc_counts[1 << DEALLOC_COUNTER_BITS];
static destructor real_dealloc;

static void count_dealloc(void *code)
{
    __atomic_fetch_add(dealloc_count_at(code), 1, __ATOMIC_RELAXED);
    __atomic_load_n(&real_dealloc, __ATOMIC_ACQUIRE)(code);
}

void code_dealloc_watch(void *code_type)
{
    /* An instruction may also lie where one of a dead object did that began elsewhere, so the counters start apart. */
    for (size_t i = 0; i < COUNT_OF(dealloc_counts); i++)
        dealloc_counts[i] = mix(1, i);
    destructor *slot = (destructor *)((char *)code_type + TYPE_DEALLOC);
    __atomic_store_n(&real_dealloc, *slot, __ATOMIC_SEQ_CST);
    __atomic_store_n(slot, count_dealloc, __ATOMIC_SEQ_CST);
}
