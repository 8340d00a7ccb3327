/* A walk only hashes the frames. Names and lines are worked out when the hash is new. */
#include "stacks.h"

#include "native_stack.h"
#include "python_stack.h"
#include "recorder.h"

enum { CACHE_SIZE = 1 << 17, CACHE_WAYS = 4 };

/* Each entry is the top 40 bits of a hash over a frame id, so one load reads both, and no lock is needed. */
static uint64_t cache[CACHE_SIZE];

static inline uint64_t *ways_of(uint64_t hash)
{
    return &cache[hash % (CACHE_SIZE / CACHE_WAYS) * CACHE_WAYS];
}

static inline uint32_t recall(uint64_t hash)
{
    for (int way = 0; way < CACHE_WAYS; way++) {
        uint64_t id = __atomic_load_n(&ways_of(hash)[way], __ATOMIC_RELAXED) ^ (hash & ~(uint64_t)TRACE_MAX_ID);
        if (id <= TRACE_MAX_ID)
            return id;
    }
    return 0;
}

/* Needs the lock. */
static void remember(uint64_t hash, uint32_t id)
{
    uint64_t *ways = ways_of(hash);
    for (int way = CACHE_WAYS - 1; way > 0; way--)
        __atomic_store_n(&ways[way], ways[way - 1], __ATOMIC_RELAXED);
    __atomic_store_n(&ways[0], (hash & ~(uint64_t)TRACE_MAX_ID) | id, __ATOMIC_RELAXED);
}

static uint32_t python_part(void)
{
    uint64_t hash = python_stack_hash();
    uint32_t id = hash ? recall(hash) : 0;
    if (LIKELY(id || !hash) || !recorder_enter())
        return id;
    id = python_stack_intern();
    remember(hash, id);
    recorder_leave();
    return id;
}

static __attribute__((noinline)) uint32_t add_native_part(uint32_t python_stack)
{
    struct native_stack stack;
    native_stack_read(&stack);
    uint64_t hash = mix(1, python_stack);
    for (int i = 0; i < stack.count; i++)
        hash = mix(hash, (uintptr_t)stack.addresses[i]);
    uint32_t id = recall(hash);
    if (id)
        return id;
    native_stack_locate(&stack, python_stack ? python_interpreter_address() : NULL);
    if (!recorder_enter())
        return 0;
    id = native_stack_intern(&stack, python_stack);
    remember(hash, id);
    recorder_leave();
    return id;
}

uint32_t stack_in_brief(void)
{
    return python_part() ?: add_native_part(0);
}

uint32_t stack_in_full(void)
{
    return add_native_part(python_part());
}

uint32_t stack_of_tensor(void)
{
    return python_stack_supported() ? python_part() : add_native_part(0);
}
