#include "kernel_names.h"

#include "containers.h"
#include "definitions.h"
#include "driver.h"
#include "driver_log.h"
#include "frequent.h"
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

static inline uint64_t *entry_of(cu_handle function)
{
    return &cache[mix(0, (uintptr_t)function) % CACHE_SIZE];
}

static inline uint64_t tag_of(cu_handle function)
{
    return mix(0, (uintptr_t)function) & ~(uint64_t)TRACE_MAX_ID;
}

static RARE uint32_t look_up(cu_handle function)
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
    __atomic_store_n(entry_of(function), tag_of(function) | (known - 1), __ATOMIC_RELAXED);
    recorder_leave();
    return known - 1;
}

bool kernel_name_is_cached(cu_handle function, uint32_t *name)
{
    uint64_t id = __atomic_load_n(entry_of(function), __ATOMIC_RELAXED) ^ tag_of(function);
    *name = id;
    return id <= TRACE_MAX_ID;
}

uint32_t kernel_name_id(cu_handle function)
{
    uint32_t name;
    return kernel_name_is_cached(function, &name) ? name : look_up(function);
}

void kernel_names_forget(void)
{
    if (!recorder_enter())
        return;
    FOR_EACH(slot, &by_handle) {
        __atomic_store_n(entry_of((cu_handle)slot->key), 0, __ATOMIC_RELAXED);
    }
    map_clear(&by_handle);
    recorder_leave();
}
