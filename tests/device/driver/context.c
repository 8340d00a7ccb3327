/* Contexts, and each thread's stack of them. */
#include "memory.h"
#include "stream.h"

enum { STACK_DEPTH = 32 };
#define CONTEXT_SIZE (300 * MIB)

static __thread CUcontext current, saved[STACK_DEPTH];
static __thread int saved_count;

static CUcontext context_new(Device *device)
{
    CUcontext context = handle_new(HANDLE_CONTEXT, sizeof *context);
    context->device = device;
    context->legacy_stream = stream_new(context, CU_STREAM_DEFAULT, 0);
    context->limits[CU_LIMIT_STACK_SIZE] = KIB;
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = MIB;
    context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB;
    return context;
}

CUresult context_current(CUcontext *context)
{
    TRY(driver_ready());
    *context = current;
    EXPECT(handle_is(*context, HANDLE_CONTEXT), INVALID_CONTEXT);
    return (*context)->sticky_error;
}

/* Virtual and stream-ordered memory belong to no context, and stay. */
static void context_end(CUcontext context)
{
    memory_release_all_of(context);
    context->device->used -= CONTEXT_SIZE;
    context->sticky_error = CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static void end_primary(Device *device)
{
    if (device->primary_is_active)
        context_end(device->primary);
    device->primary_is_active = false;
}

CUresult context_drain(CUcontext context)
{
    TRY(timeline_wait(context, context->busy_until));
    pools_release_surplus(context->device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice ordinal)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    if (!device->primary)
        device->primary = context_new(device);
    if (!device->primary_is_active) {
        TRY(device_charge(device, CONTEXT_SIZE));
        device->primary->sticky_error = CUDA_SUCCESS;
        device->primary->fault_at = 0;
        device->primary_is_active = true;
    }
    device->primary_references++;
    *context = device->primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice ordinal)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    EXPECT(device->primary_references > 0, INVALID_CONTEXT);
    if (!--device->primary_references)
        end_primary(device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice ordinal)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    end_primary(device);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice ordinal)
{
    return cuDevicePrimaryCtxReset_v2(ordinal);
}

CUresult cuDevicePrimaryCtxRelease(CUdevice ordinal)
{
    return cuDevicePrimaryCtxRelease_v2(ordinal);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice ordinal, unsigned *flags, int *active)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    *flags = 0;
    *active = device->primary_is_active;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice ordinal)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    TRY(device_charge(device, CONTEXT_SIZE));
    *context = context_new(device);
    return cuCtxPushCurrent_v2(*context);
}

CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count, unsigned flags, CUdevice ordinal)
{
    return cuCtxCreate_v4(context, NULL, flags, ordinal);
}

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice ordinal)
{
    return cuCtxCreate_v4(context, NULL, flags, ordinal);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    LOCKED();
    EXPECT(handle_is(context, HANDLE_CONTEXT) && context != context->device->primary, INVALID_CONTEXT);
    /* Not recycled, since its streams and events still point to it. */
    context->kind = HANDLE_FREE;
    context_end(context);
    return context == current ? cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    TRY(driver_ready());
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    TRY(driver_ready());
    if (!context)
        return current ? cuCtxPopCurrent_v2(NULL) : CUDA_SUCCESS;
    EXPECT(handle_is(context, HANDLE_CONTEXT), INVALID_CONTEXT);
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    EXPECT(handle_is(context, HANDLE_CONTEXT), INVALID_CONTEXT);
    EXPECT(saved_count < STACK_DEPTH, OUT_OF_MEMORY);
    saved[saved_count++] = current;
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    EXPECT(current, INVALID_CONTEXT);
    if (context)
        *context = current;
    current = saved_count ? saved[--saved_count] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *ordinal, CUcontext context)
{
    TRY(driver_ready());
    context = context ? context : current;
    /* The runtime asks this as a matter of course, so it is not logged. */
    if (!handle_is(context, HANDLE_CONTEXT))
        return CUDA_ERROR_INVALID_CONTEXT;
    *ordinal = context->device->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *ordinal)
{
    return cuCtxGetDevice_v2(ordinal, NULL);
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    {
        LOCKED();
        if (!context)
            TRY(context_current(&context));
        EXPECT(handle_is(context, HANDLE_CONTEXT), INVALID_CONTEXT);
        TRY(capture_check_context_wait(context));
    }
    waits_sit_out(&context->waits);
    LOCKED();
    return context_drain(context);
}

CUresult cuCtxSynchronize(void)
{
    return cuCtxSynchronize_v2(NULL);
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    CUcontext context;
    LOCKED();
    TRY(context_current(&context));
    EXPECT(limit < CU_LIMIT_MAX, UNSUPPORTED_LIMIT);
    *value = context->limits[limit];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    CUcontext context;
    LOCKED();
    TRY(context_current(&context));
    EXPECT(limit < CU_LIMIT_MAX, UNSUPPORTED_LIMIT);
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    CUcontext context;
    int can;
    LOCKED();
    TRY(context_current(&context));
    EXPECT(handle_is(peer, HANDLE_CONTEXT), INVALID_CONTEXT);
    EXPECT(flags == 0, INVALID_VALUE);
    TRY(cuDeviceCanAccessPeer(&can, context->device->ordinal, peer->device->ordinal));
    EXPECT(can, PEER_ACCESS_UNSUPPORTED);
    EXPECT(!(context->peers >> peer->device->ordinal & 1), PEER_ACCESS_ALREADY_ENABLED);
    context->peers |= 1ull << peer->device->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    CUcontext context;
    LOCKED();
    TRY(context_current(&context));
    EXPECT(handle_is(peer, HANDLE_CONTEXT), INVALID_CONTEXT);
    EXPECT(context->peers >> peer->device->ordinal & 1, PEER_ACCESS_NOT_ENABLED);
    context->peers &= ~(1ull << peer->device->ordinal);
    return CUDA_SUCCESS;
}
