/* PyTorch's caching allocator hides tensors from the driver. But it reports every block to the profiler through
 * two functions of libc10, called from libc10_cuda, and a preload can stand between the two libraries. */
#include "base/hot_path.h"
#include "device/streams.h"
#include "lifecycle.h"
#include "lookup/cuda_abi.h"
#include "lookup/real_functions.h"
#include "memory/tensors.h"
#include "process/process_info.h"

#include <errno.h>

#define REPORT_MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define REPORT_OUT_OF_MEMORY "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"

EXPORT void report_memory_usage(void *address, int64_t size, size_t allocated, size_t reserved,
                                struct torch_device device) __asm__(REPORT_MEMORY_USAGE);
EXPORT void report_out_of_memory(int64_t size, size_t allocated, size_t reserved,
                                 struct torch_device device) __asm__(REPORT_OUT_OF_MEMORY);

static bool is_described HOT_DATA;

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

static RARE void describe_once(const void *real, unsigned device)
{
    if (__atomic_exchange_n(&is_described, true, __ATOMIC_RELAXED))
        return;
    describe_torch(real);
    torch_streams_are_ready(device);
}

HOT CALLEES_INLINED void report_memory_usage(void *address, int64_t size, size_t allocated, size_t reserved,
                                             struct torch_device device)
{
    static void *cache HOT_DATA;
    int *error = place_of_errno(), kept_error = *error;
    __typeof__(report_memory_usage) *real = original(&cache, REPORT_MEMORY_USAGE, __builtin_return_address(0));
    if (size && wanted(device)) {
        if (UNLIKELY(!__atomic_load_n(&is_described, __ATOMIC_RELAXED)))
            describe_once((const void *)real, device.index);
        on_tensor(address, size, allocated, reserved, device.index);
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
    if (wanted(device))
        on_tensor_out_of_memory(size, allocated, reserved, device.index);
    errno = kept_error;
    if (real)
        real(size, allocated, reserved, device);
}
