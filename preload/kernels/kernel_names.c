#include "kernel_names.h"

#include "base/containers.h"
#include "base/handle_cache.h"
#include "base/hot_path.h"
#include "lookup/driver.h"
#include "lookup/driver_log.h"
#include "trace/definitions.h"
#include "trace/recorder.h"

static struct map by_handle; /* the id, plus one */
static struct handle_cache cache;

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
        known = intern_jobs_string(name) + 1;
        map_put(&by_handle, (uintptr_t)function, known);
    }
    handle_cache_put(&cache, function, known - 1);
    recorder_leave();
    return known - 1;
}

bool kernel_name_is_cached(cu_handle function, uint32_t *name)
{
    return handle_cache_get(&cache, function, name);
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
        handle_cache_forget(&cache, (cu_handle)slot->key);
    }
    map_clear(&by_handle);
    recorder_leave();
}
