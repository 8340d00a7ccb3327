#include "hook_table.h"

#include "base/shim.h"

#include <stddef.h>

#define LIBRARY_KERNEL LIBRARY_DRIVER
#define LIBRARY_WITNESS LIBRARY_DRIVER
#define LIBRARY_LOOKUP LIBRARY_DRIVER
#define LIBRARY_MEMORY LIBRARY_DRIVER
#define LIBRARY_WAIT LIBRARY_DRIVER
#define LIBRARY_INIT LIBRARY_DRIVER

const struct hook hooks[HOOK_COUNT] = {
#define WRAP(per_thread, kind, name, ...) {#name, LIBRARY_##kind},
#include "hooks.def"
};

void *hook_targets[HOOK_COUNT];

/* Failure is never cached: the library may be loaded later. */
void *hook_target(enum hook_id id, const void *caller)
{
    void *target = __atomic_load_n(&hook_targets[id], __ATOMIC_RELAXED);
    if (UNLIKELY(!target) && (target = find_real(hooks[id].library, hooks[id].name, caller)))
        __atomic_store_n(&hook_targets[id], target, __ATOMIC_RELAXED);
    return target;
}
