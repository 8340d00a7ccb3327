/* A walk only hashes the frames. Names and lines are worked out when the hash is new. */
#include "stacks.h"

#include "base/hot_path.h"
#include "native_stack.h"
#include "python/python_stack.h"
#include "trace/encoder.h"
#include "trace/recorder.h"

enum { FIRST_SETS = 1 << 7, MOST_SETS = 1 << 15, CACHE_WAYS = 4 };
/* A bit that no id has. */
enum { OF_EARLIER_EPOCH = TRACE_USUAL_MAX_ID + 1 };

/* Each entry is the top 40 bits of a hash over a frame id, so one load reads both, and no lock is needed. */
static _Alignas(CACHE_WAYS * sizeof(uint64_t)) uint64_t cache[MOST_SETS][CACHE_WAYS];
/* Most programs have a few hundred stacks, and would pay a miss in the TLB for each if they were spread over it all. */
static uint64_t sets_in_use HOT_DATA = FIRST_SETS;

static inline uint64_t *ways_of(uint64_t hash)
{
    return cache[hash & (__atomic_load_n(&sets_in_use, __ATOMIC_RELAXED) - 1)];
}

static inline uint64_t entry_for(uint64_t hash, uint32_t id)
{
    return (hash & ~(uint64_t)TRACE_MAX_ID) | id;
}

static inline uint32_t look_up(uint64_t hash)
{
    const uint64_t *ways = ways_of(hash);
    uint32_t found = 0;
#pragma GCC unroll 4
    for (int way = 0; way < CACHE_WAYS; way++) {
        uint64_t id = __atomic_load_n(&ways[way], __ATOMIC_RELAXED) ^ entry_for(hash, 0);
        found = id <= TRACE_MAX_ID ? id : found;
    }
    return found;
}

static RARE uint32_t write_again(uint64_t hash, uint32_t id)
{
    if (!recorder_enter())
        return id;
    define_stack(id);
    uint64_t *ways = ways_of(hash), entry = entry_for(hash, id);
    for (int way = 0; way < CACHE_WAYS; way++)
        if (ways[way] == (entry | OF_EARLIER_EPOCH))
            __atomic_store_n(&ways[way], entry, __ATOMIC_RELAXED);
    recorder_leave();
    return id;
}

static inline uint32_t recall(uint64_t hash)
{
    uint32_t id = look_up(hash);
    return UNLIKELY(id & OF_EARLIER_EPOCH) ? write_again(hash, id ^ OF_EARLIER_EPOCH) : id;
}

void stacks_begin_epoch(void)
{
    for (uint64_t set = 0; set < sets_in_use; set++)
        for (uint64_t *entry = cache[set]; entry < cache[set] + CACHE_WAYS && *entry; entry++)
            __atomic_store_n(entry, *entry | OF_EARLIER_EPOCH, __ATOMIC_RELAXED);
}

/* Needs the lock. When the cache doubles, half of its entries are in the wrong set, and so are worked out again. */
static void remember(uint64_t hash, uint32_t id)
{
    define_stack(id);
    if (ways_of(hash)[CACHE_WAYS - 1] && sets_in_use < MOST_SETS)
        __atomic_store_n(&sets_in_use, 2 * sets_in_use, __ATOMIC_RELAXED);
    uint64_t *ways = ways_of(hash);
    for (int way = CACHE_WAYS - 1; way > 0; way--)
        __atomic_store_n(&ways[way], ways[way - 1], __ATOMIC_RELAXED);
    __atomic_store_n(&ways[0], entry_for(hash, id), __ATOMIC_RELAXED);
}

static RARE uint32_t intern_python_part(uint64_t hash)
{
    if (!recorder_enter())
        return 0;
    uint32_t id = python_stack_intern(python_this_thread());
    remember(hash, id);
    recorder_leave();
    return id;
}

static inline uint32_t python_part(void)
{
    uint64_t hash = python_stack_hash();
    return hash ? recall(hash) ?: intern_python_part(hash) : 0;
}

/* If the stack passes through PyTorch's allocator, `shortcut` will lead to it too. */
static __attribute__((noinline)) uint32_t add_native_part(uint32_t python_stack, uint64_t shortcut)
{
    struct native_stack stack;
    native_stack_read(&stack);
    uint64_t hash = mix(1 + shortcut, python_stack);
    for (int i = 0; i < stack.count; i++)
        hash = mix(hash, (uintptr_t)stack.addresses[i]);
    uint32_t id = recall(hash);
    if (id)
        return id;
    native_stack_locate(&stack, python_stack ? python_interpreter_address() : NULL);
    if (!recorder_enter())
        return 0;
    id = native_stack_intern(&stack, python_stack);
    remember(shortcut && native_stack_passes_through(&stack, "libc10_cuda") ? shortcut : hash, id);
    recorder_leave();
    return id;
}

uint32_t stack_in_brief(void)
{
    return python_part() ?: add_native_part(0, 0);
}

uint32_t stack_in_full(void)
{
    return add_native_part(python_part(), 0);
}

uint32_t stack_of_tensor(void)
{
    return python_stack_supported() ? python_part() : add_native_part(0, 0);
}

/* Under one Python stack, the depth of the native one tells its callers apart well enough: those that it confuses are
 * all inside PyTorch. */
__attribute__((noinline)) uint32_t stack_of_pooled_allocation(void)
{
    if (!python_stack_supported())
        return stack_in_full();
    uint32_t python_stack = python_part();
    uint64_t shortcut = mix(mix(2, python_stack), (uintptr_t)__builtin_frame_address(0));
    return recall(shortcut) ?: add_native_part(python_stack, shortcut);
}
