/* Launches of kernels and of host functions. */
#include "kernel.h"
#include "stream.h"

enum { MOST_THREADS_PER_BLOCK = 1024 };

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
    timeline_submit(stream);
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
    function(data);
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
