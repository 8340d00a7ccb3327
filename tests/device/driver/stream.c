#include "stream.h"

#include "memory.h"

static __thread CUstream per_thread_stream;

CUstream stream_new(CUcontext context, unsigned flags, int priority)
{
    static unsigned long long streams_made;
    LOCKED();
    CUstream stream = handle_new(HANDLE_STREAM, sizeof *stream);
    stream->context = context;
    stream->flags = flags;
    stream->priority = priority > 0 ? 0 : priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
    stream->id = ++streams_made;
    return stream;
}

static bool is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUresult stream_resolve(CUstream *stream)
{
    if (!is_default(*stream)) {
        TRY(driver_ready());
        EXPECT(handle_is(*stream, HANDLE_STREAM), INVALID_HANDLE);
        return (*stream)->context->sticky_error;
    }
    CUcontext context;
    TRY(context_current(&context));
    if (*stream != CU_STREAM_PER_THREAD) {
        *stream = context->legacy_stream;
        return CUDA_SUCCESS;
    }
    if (!per_thread_stream || per_thread_stream->context != context)
        per_thread_stream = stream_new(context, CU_STREAM_DEFAULT, 0);
    *stream = per_thread_stream;
    return CUDA_SUCCESS;
}

CUresult stream_accept(CUstream *handle)
{
    TRY(stream_resolve(handle));
    CUstream stream = *handle;
    if (stream == stream->context->legacy_stream && stream->context->blocking_captures)
        return capture_check_legacy_use(stream->context);
    return stream->capture ? capture_check_alive(stream) : CUDA_SUCCESS;
}

void stream_delay(CUstream stream, Tick until)
{
    if (until > stream->busy_until)
        stream->busy_until = until;
    if (until > stream->context->busy_until)
        stream->context->busy_until = until;
}

static void sit_out_waits(CUstream stream)
{
    if (!stream_resolve(&stream) && !stream->capture)
        waits_sit_out(&stream->waits);
}

CUresult stream_finish(CUstream stream)
{
    sit_out_waits(stream);
    LOCKED();
    TRY(stream_accept(&stream));
    return stream->capture ? capture_refuse(stream) : timeline_wait(stream->context, stream->busy_until);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    CUcontext context;
    TRY(context_current(&context));
    EXPECT(stream && flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    *stream = stream_new(context, flags, priority);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return cuStreamCreateWithPriority(stream, flags, 0);
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    LOCKED();
    EXPECT(!is_default(stream), INVALID_HANDLE);
    TRY(stream_resolve(&stream));
    capture_forget_stream(stream);
    nodes_clear(&stream->tail);
    waits_clear(&stream->waits);
    handle_free(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    return cuStreamDestroy_v2(stream);
}

static CUresult check_host_wait(CUstream *stream)
{
    TRY(stream_resolve(stream));
    TRY(capture_refuse(*stream));
    TRY(stream_accept(stream));
    return capture_check_unsafe_call();
}

CUresult cuStreamQuery(CUstream stream)
{
    LOCKED();
    TRY(check_host_wait(&stream));
    TRY(timeline_poll(stream->context, stream->busy_until));
    return waits_are_over(&stream->waits) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    sit_out_waits(stream);
    LOCKED();
    TRY(check_host_wait(&stream));
    TRY(timeline_wait(stream->context, stream->busy_until));
    pools_release_surplus(stream->context->device);
    return CUDA_SUCCESS;
}

#define STREAM_GETTER(function, Type, field) \
    CUresult function(CUstream stream, Type *value) \
    { \
        TRY(stream_resolve(&stream)); \
        *value = stream->field; \
        return CUDA_SUCCESS; \
    }
STREAM_GETTER(cuStreamGetFlags, unsigned, flags)
STREAM_GETTER(cuStreamGetPriority, int, priority)
STREAM_GETTER(cuStreamGetId, unsigned long long, id)
STREAM_GETTER(cuStreamGetDevice, CUdevice, context->device->ordinal)
STREAM_GETTER(cuStreamGetCtx, CUcontext, context)

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    if (green)
        *green = NULL;
    return cuStreamGetCtx(stream, context);
}
