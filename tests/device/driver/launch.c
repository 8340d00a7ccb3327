/* Launches of kernels and of host functions. */
#include "kernel.h"
#include "memory.h"
#include "stream.h"

enum { MOST_THREADS_PER_BLOCK = 1024 };

CUresult launch_unpack_extra(void **extra, const void **buffer, size_t *size)
{
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            *buffer = extra[1];
        else if (*extra == CU_LAUNCH_PARAM_BUFFER_SIZE)
            *size = *(size_t *)extra[1];
        else
            return fail(CUDA_ERROR_INVALID_VALUE, "Unknown entry in extra");
    }
    EXPECT(*buffer || !*size, INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* NULL if the launch does not pass that word. */
static const void *argument_word(const KernelCode *code, size_t offset, void **arguments, void **extra)
{
    const void *buffer = NULL;
    size_t size = 0;
    if (extra)
        return launch_unpack_extra(extra, &buffer, &size) || offset + sizeof(CUdeviceptr) > size
                   ? NULL
                   : (const char *)buffer + offset;
    for (size_t i = 0; arguments && i < code->parameter_count; i++)
        if (offset - code->parameters[i].offset < code->parameters[i].size)
            return (const char *)arguments[i] + offset - code->parameters[i].offset;
    return NULL;
}

/* The thread remembers its last sound address, so that a run of launches needs no lock. */
static void dereference(CUdeviceptr address, CUstream stream)
{
    static __thread struct {
        CUdeviceptr address;
        unsigned long unmappings;
    } sound;
    if (address && address == sound.address && unmappings == sound.unmappings)
        return;
    LOCKED();
    if (is_in_null_page(address) || (space_is_device_address(address) && !space_is_mapped(address))) {
        timeline_schedule_fault(stream);
        return;
    }
    sound.address = address;
    sound.unmappings = unmappings;
}

static void run_kernel(const KernelCode *code, void **arguments, void **extra, CUstream stream)
{
    timeline_submit(stream);
    if (code->compute && arguments)
        code->compute(code, arguments);
    for (size_t i = 0; i < code->certain_count; i++) {
        const void *word = argument_word(code, code->certain_offsets[i], arguments, extra);
        CUdeviceptr address;
        if (!word)
            continue;
        memcpy(&address, word, sizeof address);
        dereference(address, stream);
    }
}

static CUresult capture_kernel(CUstream stream, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    CUgraphNode node;
    LOCKED();
    EXPECT(stream->capture, STREAM_CAPTURE_INVALIDATED);
    TRY(kernel_node_new(&node, launch, stream->context));
    return capture_add(stream, node);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void **arguments, void **extra)
{
    TRY(stream_accept(&stream));
    EXPECT(is_launchable(function), INVALID_HANDLE);
    EXPECT(gx && gy && gz && bx && by && bz && (size_t)bx * by * bz <= MOST_THREADS_PER_BLOCK, INVALID_VALUE);
    if (stream->capture)
        return capture_kernel(
            stream, &(CUDA_KERNEL_NODE_PARAMS){function, gx, gy, gz, bx, by, bz, shared, arguments, extra, NULL, NULL});
    run_kernel(function->code, arguments, extra, stream);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    EXPECT(config, INVALID_VALUE);
    return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                          config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, arguments,
                          extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                                   unsigned bz, unsigned shared, CUstream stream, void **arguments)
{
    return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, arguments, NULL);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    TRY(stream_accept(&stream));
    EXPECT(function, INVALID_VALUE);
    if (stream->capture) {
        LOCKED();
        EXPECT(stream->capture, STREAM_CAPTURE_INVALIDATED);
        return capture_add(stream, host_node_new(&(CUDA_HOST_NODE_PARAMS){function, data}));
    }
    timeline_submit(stream);
    run_host_function(stream, function, data);
    return CUDA_SUCCESS;
}

CUresult cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void *data, unsigned flags)
{
    CUstream stream = handle;
    TRY(stream_accept(&stream));
    TRY(capture_refuse(stream));
    timeline_submit(stream);
    callback(handle, CUDA_SUCCESS, data);
    return CUDA_SUCCESS;
}
