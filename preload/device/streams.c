#include "streams.h"

#include "contexts.h"
#include "lookup/real_functions.h"
#include "stack/stacks.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#define CURRENT_STREAM "_ZN3c104cuda20getCurrentCUDAStreamEa"

struct torch_stream {
    struct torch_device device;
    int64_t id;
};

static struct torch_stream (*current_stream)(int8_t device);

void on_stream_create(cu_handle stream, unsigned flags)
{
    uint32_t stack = recorder_is_on() ? stack_in_full() : 0;
    EMIT_ALONE(stream_create, .stream = (uintptr_t)stream, .stack = stack, .is_non_blocking = flags & CU_NON_BLOCKING);
}

void on_stream_destroy(cu_handle stream)
{
    EMIT_ALONE(stream_destroy, .stream = (uintptr_t)stream);
}

void torch_streams_are_ready(unsigned device)
{
    if (!library_is_loaded(LIBRARY_C10_CUDA))
        return;
    __atomic_store_n(&current_stream, find_real(LIBRARY_C10_CUDA, CURRENT_STREAM, NULL), __ATOMIC_RELEASE);
    uint64_t stream = torch_stream_on(device);
    EMIT_ALONE(first_torch_stream, .torch_stream = stream);
}

uint64_t torch_stream_on(unsigned device)
{
    __typeof__(current_stream) ask = __atomic_load_n(&current_stream, __ATOMIC_ACQUIRE);
    /* It throws for a device that does not exist. */
    return ask && primary_context((int)device) ? (uint64_t)ask((int8_t)device).id + 1 : 0;
}
