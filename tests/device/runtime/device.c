/* Devices, versions, and the driver's entry points. */
#include "runtime.h"

#include <sys/param.h>

cudaError_t cudaRuntimeGetVersion(int *version)
{
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    return ASK(cuDriverGetVersion, version);
}

cudaError_t cudaGetDeviceCount(int *count)
{
    *count = 0;
    return remember(driver()->cuInit(0) ?: driver()->cuDeviceGetCount(count));
}

cudaError_t cudaGetDevice(int *device)
{
    *device = 0;
    CUresult result = driver()->cuCtxGetDevice(device);
    return result == CUDA_ERROR_INVALID_CONTEXT ? cudaSuccess : remember(result);
}

cudaError_t cudaSetDevice(int device)
{
    return remember(use_device(device));
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    return ASK(cuDeviceGetAttribute, value, (CUdevice_attribute)attribute, device);
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    return ASK(cuDeviceCanAccessPeer, can, device, peer);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    TRY(CALL(cuDevicePrimaryCtxRetain, &context, peer));
    return CALL(cuCtxEnablePeerAccess, context, flags);
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
    CUcontext context;
    TRY(CALL(cuDevicePrimaryCtxRetain, &context, peer));
    return CALL(cuCtxDisablePeerAccess, context);
}

cudaError_t cudaDeviceGetPCIBusId(char *id, int size, int device)
{
    return ASK(cuDeviceGetPCIBusId, id, size, device);
}

FORWARD(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest), cuCtxGetStreamPriorityRange, least, greatest)
FORWARD(cudaDeviceSynchronize, (void), cuCtxSynchronize_v2, NULL)
FORWARD(cudaDeviceGetLimit, (size_t * value, enum cudaLimit limit), cuCtxGetLimit, value, (CUlimit)limit)
FORWARD(cudaDeviceSetLimit, (enum cudaLimit limit, size_t value), cuCtxSetLimit, (CUlimit)limit, value)

static int attribute_of(int device, CUdevice_attribute attribute)
{
    int value = 0;
    driver()->cuDeviceGetAttribute(&value, attribute, device);
    return value;
}

#if CUDART_VERSION < 13000
#define cudaGetDeviceProperties cudaGetDeviceProperties_v2
#endif

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
#define GET(name) attribute_of(device, CU_DEVICE_ATTRIBUTE_##name)
    *properties = (struct cudaDeviceProp){
        .major = GET(COMPUTE_CAPABILITY_MAJOR),
        .minor = GET(COMPUTE_CAPABILITY_MINOR),
        .multiProcessorCount = GET(MULTIPROCESSOR_COUNT),
        .warpSize = GET(WARP_SIZE),
        .maxThreadsPerBlock = GET(MAX_THREADS_PER_BLOCK),
        .maxThreadsPerMultiProcessor = GET(MAX_THREADS_PER_MULTIPROCESSOR),
        .maxBlocksPerMultiProcessor = GET(MAX_BLOCKS_PER_MULTIPROCESSOR),
        .maxThreadsDim = {GET(MAX_BLOCK_DIM_X), GET(MAX_BLOCK_DIM_Y), GET(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {GET(MAX_GRID_DIM_X), GET(MAX_GRID_DIM_Y), GET(MAX_GRID_DIM_Z)},
        .regsPerBlock = GET(MAX_REGISTERS_PER_BLOCK),
        .regsPerMultiprocessor = GET(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .sharedMemPerBlock = GET(MAX_SHARED_MEMORY_PER_BLOCK),
        .sharedMemPerBlockOptin = GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .sharedMemPerMultiprocessor = GET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .totalConstMem = GET(TOTAL_CONSTANT_MEMORY),
        .l2CacheSize = GET(L2_CACHE_SIZE),
        .memoryBusWidth = GET(GLOBAL_MEMORY_BUS_WIDTH),
        .unifiedAddressing = GET(UNIFIED_ADDRESSING),
        .managedMemory = GET(MANAGED_MEMORY),
        .canMapHostMemory = GET(CAN_MAP_HOST_MEMORY),
        .concurrentKernels = GET(CONCURRENT_KERNELS),
        .cooperativeLaunch = GET(COOPERATIVE_LAUNCH),
        .streamPrioritiesSupported = GET(STREAM_PRIORITIES_SUPPORTED),
        .memoryPoolsSupported = GET(MEMORY_POOLS_SUPPORTED),
        .pciBusID = GET(PCI_BUS_ID),
    };
    TRY(ASK(cuDeviceGetName, properties->name, sizeof properties->name, device));
    TRY(ASK(cuDeviceGetUuid_v2, &properties->uuid, device));
    return ASK(cuDeviceTotalMem_v2, &properties->totalGlobalMem, device);
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags, enum cudaDriverEntryPointQueryResult *status)
{
    return ASK(cuGetProcAddress_v2, name, function, version, flags, (CUdriverProcAddressQueryResult *)status);
}

cudaError_t cudaGetDriverEntryPoint(const char *name, void **function, unsigned long long flags,
                                    enum cudaDriverEntryPointQueryResult *status)
{
    /* A runtime may be newer than the driver within a major version. */
    return cudaGetDriverEntryPointByVersion(name, function, MIN(CUDART_VERSION, CUDA_VERSION), flags, status);
}

/* With no profiler attached, the real ones do nothing either. */
cudaError_t cudaProfilerStart(void)
{
    return cudaSuccess;
}

cudaError_t cudaProfilerStop(void)
{
    return cudaSuccess;
}
