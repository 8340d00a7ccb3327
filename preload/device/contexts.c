#include "contexts.h"

#include "lookup/driver.h"
#include "trace_format.h"

static cu_handle primaries[TRACE_MAX_DEVICES];

static uint64_t in_use;

void note_device_in_use(unsigned device)
{
    __atomic_fetch_or(&in_use, UINT64_C(1) << device % TRACE_MAX_DEVICES, __ATOMIC_RELAXED);
}

uint64_t devices_in_use(void)
{
    return __atomic_load_n(&in_use, __ATOMIC_RELAXED);
}

unsigned device_of_context(cu_handle context)
{
    if (!context || DRIVER(cuCtxPushCurrent_v2, context))
        return current_device();
    unsigned device = current_device();
    (void)DRIVER(cuCtxPopCurrent_v2, &context);
    return device;
}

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
