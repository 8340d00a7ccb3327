#include "contexts.h"

#include "lookup/driver.h"
#include "trace_format.h"

static cu_handle primaries[TRACE_MAX_DEVICES];

cu_handle primary_context(int device)
{
    return device >= 0 && device < TRACE_MAX_DEVICES ? __atomic_load_n(&primaries[device], __ATOMIC_RELAXED) : NULL;
}

bool primary_is_dead(int device)
{
    unsigned flags;
    int active = 0;
    return primary_context(device) && !DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active) && !active;
}

void on_primary_retain(cu_handle context, int device)
{
    if (device >= 0 && device < TRACE_MAX_DEVICES)
        __atomic_store_n(&primaries[device], context, __ATOMIC_RELAXED);
}

cu_handle context_on(unsigned device)
{
    cu_handle current = current_context(), primary = primary_context((int)device);
    bool current_is_primary = false;
    for (int other = 0; other < TRACE_MAX_DEVICES; other++)
        current_is_primary |= current == primary_context(other);
    if (current && !current_is_primary && current_device() == device)
        return current;
    return primary_is_dead((int)device) ? NULL : primary;
}
