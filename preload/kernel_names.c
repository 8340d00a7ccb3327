#include "kernel_names.h"

#include "containers.h"
#include "definitions.h"
#include "driver.h"
#include "driver_log.h"
#include "recorder.h"

enum { CACHE_SIZE = 1 << 12 };

static struct map by_handle; /* the id, plus one */
/* In front of the map. Each entry is the top 40 bits of a hash over an id, so one load reads both. */
static uint64_t cache[CACHE_SIZE];

/* Nothing tells a function from a library's kernel but a refusal, which shows in the program's CUDA log. To keep
 * those few, the kind that came last is tried first. */
static const char *ask_driver(cu_handle handle)
{
    static THREAD_LOCAL bool expect_kernel;
    for (int attempt = 0; attempt < 2; attempt++, expect_kernel = !expect_kernel) {
        const char *name = NULL;
        if (!(expect_kernel ? DRIVER(cuKernelGetName, &name, handle) : DRIVER(cuFuncGetName, &name, handle)))
            return name;
        driver_log_skip();
    }
    return NULL;
}

static __attribute__((noinline)) uint32_t look_up(cu_handle function, uint64_t *entry, uint64_t tag)
{
    if (!recorder_enter())
        return 0;
    uint64_t known = map_get(&by_handle, (uintptr_t)function);
    if (!known) {
        recorder_leave();
        const char *name = ask_driver(function);
        if (!recorder_enter())
            return 0;
        known = intern_string(name) + 1;
        map_put(&by_handle, (uintptr_t)function, known);
    }
    __atomic_store_n(entry, tag | (known - 1), __ATOMIC_RELAXED);
    recorder_leave();
    return known - 1;
}

uint32_t kernel_name_id(cu_handle function)
{
    uint64_t hash = mix(0, (uintptr_t)function), tag = hash & ~(uint64_t)TRACE_MAX_ID;
    uint64_t *entry = &cache[hash % CACHE_SIZE], id = __atomic_load_n(entry, __ATOMIC_RELAXED) ^ tag;
    return LIKELY(id <= TRACE_MAX_ID) ? id : look_up(function, entry, tag);
}

void kernel_names_forget(void)
{
    if (!recorder_enter())
        return;
    FOR_EACH(slot, &by_handle) {
        __atomic_store_n(&cache[mix(0, slot->key) % CACHE_SIZE], 0, __ATOMIC_RELAXED);
    }
    map_clear(&by_handle);
    recorder_leave();
}
