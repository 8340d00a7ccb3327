#include "contexts.h"

#include "lookup/driver.h"
#include "process/process_info.h"
#include "stack/stacks.h"
#include "trace/recorder.h"
#include "trace/writer.h"

static cu_handle primaries[TRACE_MAX_DEVICES];

static uint64_t in_use, alive;

void note_device_in_use(unsigned device)
{
    uint64_t bit = UINT64_C(1) << device % TRACE_MAX_DEVICES;
    if (!(devices_in_use() & bit))
        __atomic_fetch_or(&in_use, bit, __ATOMIC_RELAXED);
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
    if (device < 0 || device >= TRACE_MAX_DEVICES)
        return;
    __atomic_store_n(&primaries[device], context, __ATOMIC_RELAXED);
    if (__atomic_fetch_or(&alive, UINT64_C(1) << device, __ATOMIC_RELAXED) >> device & 1)
        return;
    describe_device(device);
    uint32_t stack = stack_in_full();
    EMIT_ALONE(context, .device = device, .is_alive = true, .stack = stack);
}

void on_primary_release(int device)
{
    if (!recorder_is_on() || !primary_is_dead(device))
        return;
    __atomic_fetch_and(&alive, ~(UINT64_C(1) << device), __ATOMIC_RELAXED);
    EMIT_ALONE(context, .device = device);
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
