/* Allocation, copies and fills. */
#include "runtime.h"

#define DEVICE(pointer) ((CUdeviceptr)(pointer))

/* The driver refuses an empty allocation; the runtime gives NULL. */
cudaError_t cudaMalloc(void **pointer, size_t size)
{
    *pointer = NULL;
    return size ? CALL(cuMemAlloc_v2, (CUdeviceptr *)pointer, size) : cudaSuccess;
}

FORWARD(cudaMallocPitch, (void **pointer, size_t *pitch, size_t width, size_t height), cuMemAllocPitch_v2,
        (CUdeviceptr *)pointer, pitch, width, height, 4)
FORWARD(cudaMallocManaged, (void **pointer, size_t size, unsigned flags), cuMemAllocManaged, (CUdeviceptr *)pointer,
        size, flags)
FORWARD(cudaMemGetInfo, (size_t * available, size_t *total), cuMemGetInfo_v2, available, total)

/* cudaFree(NULL) is the customary way to create a context, and does nothing else. */
cudaError_t cudaFree(void *pointer)
{
    return pointer ? CALL(cuMemFree_v2, DEVICE(pointer)) : remember(ensure_context());
}

FORWARD(cudaHostAlloc, (void **pointer, size_t size, unsigned flags), cuMemHostAlloc, pointer, size, flags)
FORWARD(cudaMallocHost, (void **pointer, size_t size), cuMemHostAlloc, pointer, size, 0)
FORWARD(cudaFreeHost, (void *pointer), cuMemFreeHost, pointer)
FORWARD(cudaHostRegister, (void *pointer, size_t size, unsigned flags), cuMemHostRegister_v2, pointer, size, flags)
FORWARD(cudaHostUnregister, (void *pointer), cuMemHostUnregister, pointer)
FORWARD(cudaHostGetDevicePointer, (void **address, void *pointer, unsigned flags), cuMemHostGetDevicePointer_v2,
        (CUdeviceptr *)address, pointer, flags)

FORWARD(cudaMallocAsync, (void **pointer, size_t size, cudaStream_t stream), cuMemAllocAsync, (CUdeviceptr *)pointer,
        size, stream)
FORWARD(cudaMallocFromPoolAsync, (void **pointer, size_t size, cudaMemPool_t pool, cudaStream_t stream),
        cuMemAllocFromPoolAsync, (CUdeviceptr *)pointer, size, pool, stream)
FORWARD(cudaFreeAsync, (void *pointer, cudaStream_t stream), cuMemFreeAsync, DEVICE(pointer), stream)
FORWARD(cudaDeviceGetDefaultMemPool, (cudaMemPool_t * pool, int device), cuDeviceGetDefaultMemPool, pool, device)
FORWARD(cudaDeviceGetMemPool, (cudaMemPool_t * pool, int device), cuDeviceGetMemPool, pool, device)
FORWARD(cudaMemPoolCreate, (cudaMemPool_t * pool, const struct cudaMemPoolProps *properties), cuMemPoolCreate, pool,
        (const CUmemPoolProps *)properties)
FORWARD(cudaMemPoolDestroy, (cudaMemPool_t pool), cuMemPoolDestroy, pool)
FORWARD(cudaMemPoolGetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
        cuMemPoolGetAttribute, pool, (CUmemPool_attribute)attribute, value)
FORWARD(cudaMemPoolSetAttribute, (cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value),
        cuMemPoolSetAttribute, pool, (CUmemPool_attribute)attribute, value)
FORWARD(cudaMemPoolSetAccess, (cudaMemPool_t pool, const struct cudaMemAccessDesc *access, size_t count),
        cuMemPoolSetAccess, pool, (const CUmemAccessDesc *)access, count)
FORWARD(cudaMemPoolTrimTo, (cudaMemPool_t pool, size_t keep), cuMemPoolTrimTo, pool, keep)
FORWARD(cudaDeviceGetGraphMemAttribute, (int device, enum cudaGraphMemAttributeType attribute, void *value),
        cuDeviceGetGraphMemAttribute, device, (CUgraphMem_attribute)attribute, value)
FORWARD(cudaDeviceGraphMemTrim, (int device), cuDeviceGraphMemTrim, device)

FORWARD(cudaIpcGetMemHandle, (cudaIpcMemHandle_t * handle, void *pointer), cuIpcGetMemHandle, (CUipcMemHandle *)handle,
        DEVICE(pointer))
FORWARD(cudaIpcCloseMemHandle, (void *pointer), cuIpcCloseMemHandle, DEVICE(pointer))
FORWARD(cudaIpcGetEventHandle, (cudaIpcEventHandle_t * handle, cudaEvent_t event), cuIpcGetEventHandle,
        (CUipcEventHandle *)handle, event)

cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned flags)
{
    CUipcMemHandle same;
    memcpy(&same, &handle, sizeof same);
    return CALL(cuIpcOpenMemHandle_v2, (CUdeviceptr *)pointer, same, flags);
}

cudaError_t cudaIpcOpenEventHandle(cudaEvent_t *event, cudaIpcEventHandle_t handle)
{
    CUipcEventHandle same;
    memcpy(&same, &handle, sizeof same);
    return CALL(cuIpcOpenEventHandle, event, same);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    unsigned type, managed;
    CUpointer_attribute questions[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                       CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                       CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *answers[] = {&type, &managed, &attributes->device, &attributes->devicePointer, &attributes->hostPointer};
    TRY(ASK(cuPointerGetAttributes, COUNT(questions), questions, answers, DEVICE(pointer)));
    attributes->type = managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return CALL(cuMemcpyHtoDAsync_v2, DEVICE(to), from, size, stream);
    case cudaMemcpyDeviceToHost:
        return CALL(cuMemcpyDtoHAsync_v2, to, DEVICE(from), size, stream);
    case cudaMemcpyDeviceToDevice:
        return CALL(cuMemcpyDtoDAsync_v2, DEVICE(to), DEVICE(from), size, stream);
    default:
        return CALL(cuMemcpyAsync, DEVICE(to), DEVICE(from), size, stream);
    }
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return CALL(cuMemcpyHtoD_v2, DEVICE(to), from, size);
    case cudaMemcpyDeviceToHost:
        return CALL(cuMemcpyDtoH_v2, to, DEVICE(from), size);
    case cudaMemcpyDeviceToDevice:
        return CALL(cuMemcpyDtoD_v2, DEVICE(to), DEVICE(from), size);
    default:
        return CALL(cuMemcpy, DEVICE(to), DEVICE(from), size);
    }
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                              size_t height, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = DEVICE(from),
                          .srcPitch = from_pitch,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = DEVICE(to),
                          .dstPitch = to_pitch,
                          .WidthInBytes = width,
                          .Height = height};
    return CALL(cuMemcpy2DAsync_v2, &copy, stream);
}

FORWARD(cudaMemcpyPeerAsync,
        (void *to, int to_device, const void *from, int from_device, size_t size, cudaStream_t stream), cuMemcpyAsync,
        DEVICE(to), DEVICE(from), size, stream)
FORWARD(cudaMemset, (void *to, int value, size_t size), cuMemsetD8_v2, DEVICE(to), value, size)
FORWARD(cudaMemsetAsync, (void *to, int value, size_t size, cudaStream_t stream), cuMemsetD8Async, DEVICE(to), value,
        size, stream)
