/* PyTorch's caching allocator hides tensors from the driver. But it reports every block to the profiler through
 * two functions of libc10, called from libc10_cuda, and a preload can stand between the two libraries. */
#include "tensors.h"

#include "base/containers.h"
#include "base/hot_path.h"
#include "device/device_memory.h"
#include "kernels/eager.h"
#include "lookup/cuda_abi.h"
#include "lookup/real_functions.h"
#include "process/process_info.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/queue.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>

#define REPORT_MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_OUT_OF_MEMORY "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

EXPORT void report_memory_usage(void *address, int64_t size, size_t allocated, size_t reserved,
                                struct torch_device device) __asm__(REPORT_MEMORY_USAGE);
EXPORT void report_out_of_memory(int64_t size, size_t allocated, size_t reserved,
                                 struct torch_device device) __asm__(REPORT_OUT_OF_MEMORY);

static struct map live_sites; /* by address */
static struct record_tensor_totals devices[TRACE_MAX_DEVICES];
static uint64_t allocated_on_all, reserved_on_all;
static bool is_described FREQUENT_DATA;

static void *original(void **cache, const char *name, const void *caller)
{
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (UNLIKELY(!function) && (function = find_real(LIBRARY_C10, name, caller)))
        __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    return function;
}

static bool wanted(struct torch_device device)
{
    return device.type == TORCH_DEVICE_CUDA && device.index >= 0 && device.index < TRACE_MAX_DEVICES &&
           recorder_ready();
}

static void keep_totals(unsigned device, uint64_t change, size_t allocated, size_t reserved)
{
    struct record_tensor_totals *known = &devices[device];
    bool follows = known->allocated + change == allocated && known->reserved == reserved;
    allocated_on_all += allocated - known->allocated;
    reserved_on_all += reserved - known->reserved;
    *known = (struct record_tensor_totals){device, allocated, reserved};
    if (UNLIKELY(!follows))
        emit_tensor_totals(known);
    if (allocated_on_all > totals.peak_allocated)
        totals.peak_allocated = allocated_on_all;
    if (reserved_on_all > totals.peak_reserved)
        totals.peak_reserved = reserved_on_all;
}

void tensors_expect_event(const struct queued_event *event)
{
    expect_site(event->stack, event->tensor.size, event->device);
    map_expect(&live_sites, event->tensor.address);
}

void tensors_write_event(const struct queued_event *event)
{
    uint64_t address = event->tensor.address, size = event->tensor.size;
    bool allocates = event->tag == TAG_tensor_alloc;
    uint32_t site = intern_site(event->stack, size, event->device);
    if (allocates) {
        EMIT(tensor_alloc, .site = site, .address = address);
        map_put(&live_sites, address, site);
    } else {
        EMIT(tensor_free, .site = site, .address = address);
        map_take(&live_sites, address);
    }
    totals.tensor_events++;
    keep_totals(event->device, allocates ? size : -size, event->tensor.allocated, event->tensor.reserved);
}

static RARE void describe_once(const void *real)
{
    if (!__atomic_exchange_n(&is_described, true, __ATOMIC_RELAXED))
        describe_torch(real);
}

FREQUENT CALLEES_INLINED void report_memory_usage(void *address, int64_t size, size_t allocated, size_t reserved,
                                                  struct torch_device device)
{
    static void *cache FREQUENT_DATA;
    int *error = place_of_errno(), kept_error = *error;
    __typeof__(report_memory_usage) *real = original(&cache, REPORT_MEMORY_USAGE, __builtin_return_address(0));
    if (size && wanted(device)) {
        if (UNLIKELY(!__atomic_load_n(&is_described, __ATOMIC_RELAXED)))
            describe_once((const void *)real);
        uint32_t stack = stack_of_tensor();
        struct queued_event spare, *event = queue_begin(&spare);
        event->tag = size > 0 ? TAG_tensor_alloc : TAG_tensor_free;
        event->device = (uint8_t)device.index;
        event->stack = stack;
        event->tensor = (struct queued_tensor){(uintptr_t)address, size > 0 ? (uint64_t)size : -(uint64_t)size,
                                               allocated, reserved};
        queue_end(event, &spare);
    }
    *error = kept_error;
    if (real)
        real(address, size, allocated, reserved, device);
}

void report_out_of_memory(int64_t size, size_t allocated, size_t reserved, struct torch_device device)
{
    static void *cache;
    int kept_error = errno;
    __typeof__(report_out_of_memory) *real = original(&cache, REPORT_OUT_OF_MEMORY, __builtin_return_address(0));
    uint32_t stack = wanted(device) ? stack_of_tensor() : 0;
    if (wanted(device))
        device_memory_sample(device.index);
    if (wanted(device) && recorder_enter()) {
        keep_totals(device.index, 0, allocated, reserved);
        eager_flush();
        EMIT(tensor_out_of_memory, .device = device.index, .size = size, .stack = stack);
        recorder_leave();
    }
    errno = kept_error;
    if (real)
        real(size, allocated, reserved, device);
}

void tensors_each_live_site(void (*visit)(uint32_t site))
{
    FOR_EACH(slot, &live_sites) {
        visit(slot->value);
    }
}

void tensors_restate(void)
{
    FOR_EACH(slot, &live_sites) {
        EMIT(live_tensor, .site = slot->value, .address = slot->key);
    }
    for (size_t device = 0; device < COUNT_OF(devices); device++)
        if (devices[device].reserved)
            emit_tensor_totals(&devices[device]);
}
