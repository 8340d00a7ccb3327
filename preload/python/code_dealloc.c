/* The type's destructor is wrapped, as the driver's functions are: the wrapper counts, and calls what was there. No
 * object lives longer for it, and Python code cannot see it. */
#include "code_dealloc.h"

#include <stddef.h>

enum { TYPE_DESTRUCTOR = 48 };

typedef void (*destructor)(void *object);

uint32_t code_deaths[1 << DEATH_COUNTER_BITS];
static destructor real_destructor;

static void count_death(void *code)
{
    __atomic_fetch_add(deaths_at(code), 1, __ATOMIC_RELAXED);
    __atomic_load_n(&real_destructor, __ATOMIC_ACQUIRE)(code);
}

void code_deaths_watch(void *code_type)
{
    /* An instruction may also lie where one of a dead object did that began elsewhere, so the counters start apart. */
    for (size_t i = 0; i < COUNT_OF(code_deaths); i++)
        code_deaths[i] = mix(1, i);
    destructor *slot = (destructor *)((char *)code_type + TYPE_DESTRUCTOR);
    __atomic_store_n(&real_destructor, *slot, __ATOMIC_SEQ_CST);
    __atomic_store_n(slot, count_death, __ATOMIC_SEQ_CST);
}
