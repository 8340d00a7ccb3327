/* Versions, handles, and the launch that every operation ends in. */
#include "cudnn_context.h"

enum { THREADS = 128 };

struct cudnnContext {
    CUstream stream;
    CUdeviceptr scratch;
};

typedef struct {
    char undocumented[64];
    const void *operands[MOST_OPERANDS];
} Arguments;

size_t cudnnGetVersion(void)
{
    return CUDNN_VERSION;
}

size_t cudnnGetCudartVersion(void)
{
    return CUDA_VERSION;
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value)
{
    *value = type == MAJOR_VERSION ? CUDNN_MAJOR : type == MINOR_VERSION ? CUDNN_MINOR : CUDNN_PATCHLEVEL;
    return CUDNN_STATUS_SUCCESS;
}

const char *cudnnGetErrorString(cudnnStatus_t status)
{
#define NAMED(name) status == (name) ? #name:
    return NAMED(CUDNN_STATUS_SUCCESS) NAMED(CUDNN_STATUS_NOT_INITIALIZED) NAMED(CUDNN_STATUS_BAD_PARAM)
        NAMED(CUDNN_STATUS_EXECUTION_FAILED) "CUDNN_UNKNOWN_STATUS";
}

void cudnnGetLastErrorString(char *message, size_t size)
{
    if (size)
        *message = '\0';
}

/* It allocates, which is why a handle cannot be created during a capture. */
cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    CUdeviceptr scratch;
    if (ensure_context() || driver()->cuMemAlloc_v2(&scratch, 16 * KIB))
        return CUDNN_STATUS_NOT_INITIALIZED;
    *handle = duplicate(&(struct cudnnContext){.scratch = scratch}, sizeof **handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    driver()->cuMemFree_v2(handle->scratch);
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream)
{
    *stream = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}

static CUresult kernel_named(CUfunction *function, const char *name)
{
    typedef struct {
        char *name;
        CUfunction function;
    } Loaded;
    static Loaded *loaded;
    static size_t count;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    HOLD(&mutex);
    for (size_t i = 0; i < count; i++) {
        *function = loaded[i].function;
        if (!strcmp(loaded[i].name, name))
            return CUDA_SUCCESS;
    }
    TRY(load_opaque_kernel(function, name, sizeof(Arguments), offsetof(Arguments, operands), MOST_OPERANDS));
    APPEND(loaded, count, ((Loaded){must_exist(strdup(name)), *function}));
    return CUDA_SUCCESS;
}

cudnnStatus_t launch_operation(cudnnHandle_t handle, const char *kernel_name, const void *const operands[],
                               size_t count)
{
    Arguments arguments = {0};
    CUfunction kernel;
    if (count > MOST_OPERANDS)
        unmodelled("an operation with so many operands");
    memcpy(arguments.operands, operands, count * sizeof *operands);
    if (ensure_context() || kernel_named(&kernel, kernel_name) ||
        driver()->cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, 0, handle->stream, (void *[]){&arguments}, NULL))
        return CUDNN_STATUS_EXECUTION_FAILED;
    return CUDNN_STATUS_SUCCESS;
}
