/* Versions, errors, the life of a communicator, and NCCL's allocator. */
#include "communicator.h"

#include <sys/random.h>

#define STATE_SIZE (2 * MIB)
#define GRANULARITY (2 * MIB)

ncclResult_t ncclGetVersion(int *version)
{
    *version = setting("SIM_NCCL_VERSION", NCCL_VERSION_CODE);
    return ncclSuccess;
}

const char *ncclGetErrorString(ncclResult_t result)
{
    static const char *const texts[] = {
        [ncclSuccess] = "no error",
        [ncclUnhandledCudaError] = "unhandled cuda error",
        [ncclSystemError] = "unhandled system error",
        [ncclInvalidArgument] = "invalid argument",
        [ncclInvalidUsage] = "invalid usage",
        [ncclRemoteError] = "remote process exited or there was a network error",
    };
    return result < COUNT(texts) && texts[result] ? texts[result] : "unknown result code";
}

const char *ncclGetLastError(ncclComm_t communicator)
{
    return "";
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    return getrandom(id, sizeof *id, 0) == sizeof *id ? ncclSuccess : ncclSystemError;
}

ncclResult_t on_own_terms(ncclComm_t communicator, ncclResult_t (*work)(ncclComm_t, void *), void *argument)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUDA_TRY(cuCtxPushCurrent_v2, communicator->context);
    driver()->cuThreadExchangeStreamCaptureMode(&mode);
    ncclResult_t result = work(communicator, argument);
    driver()->cuThreadExchangeStreamCaptureMode(&mode);
    driver()->cuCtxPopCurrent_v2(NULL);
    return result;
}

static ncclResult_t acquire_resources(ncclComm_t communicator, void *unused)
{
    CUDA_TRY(cuCtxGetDevice, &communicator->device);
    CUDA_TRY(cuStreamCreate, &communicator->side_stream, CU_STREAM_NON_BLOCKING);
    CUDA_TRY(cuMemAlloc_v2, &communicator->state, STATE_SIZE);
    CUDA_TRY(cuMemsetD8Async, communicator->state, 0, STATE_SIZE, communicator->side_stream);
    CUDA_TRY(cuStreamSynchronize, communicator->side_stream);
    return ncclSuccess;
}

static ncclResult_t release_resources(ncclComm_t communicator, void *unused)
{
    for (size_t i = 0; i < communicator->plan_count; i++)
        CUDA_TRY(cuMemFree_v2, communicator->plans[i]);
    CUDA_TRY(cuMemFree_v2, communicator->state);
    CUDA_TRY(cuStreamDestroy_v2, communicator->side_stream);
    return ncclSuccess;
}

ncclResult_t communicator_new(ncclComm_t *handle, uint64_t identity, int size, int rank, bool blocking)
{
    struct ncclComm communicator = {.rank = rank, .size = size, .identity = identity, .blocking = blocking};
    if (!handle || rank < 0 || rank >= size)
        return ncclInvalidArgument;
    if (ensure_context())
        return ncclUnhandledCudaError;
    CUDA_TRY(cuCtxGetCurrent, &communicator.context);
    TRY(on_own_terms(&communicator, acquire_resources, NULL));
    ncclComm_t made = duplicate(&communicator, sizeof communicator);
    if (size > 1 && !setting("SIM_NCCL_ALONE", 0))
        made->hall = hall_enter(identity, size, rank, &made->aborted);
    __atomic_store_n(handle, made, __ATOMIC_RELEASE); /* another thread may be waiting to use it */
    return ncclSuccess;
}

static bool all_have_joined(Errand *errand)
{
    return !errand->communicator->hall || hall_is_full(errand->communicator->hall);
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *communicator, int size, ncclUniqueId id, int rank, ncclConfig_t *config)
{
    uint64_t identity;
    memcpy(&identity, &id, sizeof identity);
    TRY(communicator_new(communicator, identity, size, rank, !config || config->blocking));
    return run_errand((Errand){.advance = all_have_joined, .communicator = *communicator});
}

ncclResult_t ncclCommInitRank(ncclComm_t *communicator, int size, ncclUniqueId id, int rank)
{
    return ncclCommInitRankConfig(communicator, size, id, rank, NULL);
}

ncclResult_t ncclCommInitRankScalable(ncclComm_t *communicator, int size, int rank, int id_count, ncclUniqueId *ids,
                                      ncclConfig_t *config)
{
    return ncclCommInitRankConfig(communicator, size, *ids, rank, config);
}

ncclResult_t ncclCommInitAll(ncclComm_t *communicators, int count, const int *devices)
{
    CUcontext original;
    ncclUniqueId id;
    ncclResult_t result = ncclGetUniqueId(&id);
    CUDA_TRY(cuCtxGetCurrent, &original);
    ncclGroupStart();
    for (int rank = 0; rank < count && !result; rank++)
        result = use_device(devices ? devices[rank] : rank) ? ncclUnhandledCudaError
                                                            : ncclCommInitRank(&communicators[rank], count, id, rank);
    TRY(ncclGroupEnd());
    CUDA_TRY(cuCtxSetCurrent, original);
    return result;
}

/* It waits for its work to finish, and for every graph that captured it to be destroyed. */
static bool is_quiet(Errand *errand)
{
    ncclComm_t communicator = errand->communicator;
    return !communicator->captured && (!communicator->hall || hall_is_quiet(communicator->hall));
}

ncclResult_t ncclCommFinalize(ncclComm_t communicator)
{
    if (!communicator)
        return ncclSuccess;
    if (communicator->finalized)
        return ncclInvalidArgument;
    communicator->finalized = true;
    return run_errand((Errand){.advance = is_quiet, .communicator = communicator});
}

/* The communicator itself is kept, since streams and events may still point into it. */
static bool is_released(Errand *errand)
{
    if (!is_quiet(errand))
        return false;
    on_own_terms(errand->communicator, release_resources, NULL);
    return true;
}

ncclResult_t ncclCommDestroy(ncclComm_t communicator)
{
    if (!communicator)
        return ncclSuccess;
    communicator->blocking = true;
    return run_errand((Errand){.advance = is_released, .communicator = communicator});
}

ncclResult_t ncclCommAbort(ncclComm_t communicator)
{
    if (communicator)
        communicator->aborted = true;
    return ncclCommDestroy(communicator);
}

static ncclResult_t state_of(ncclComm_t communicator)
{
    return is_busy(communicator)                                        ? ncclInProgress
           : communicator->hall && hall_is_deserted(communicator->hall) ? ncclRemoteError
                                                                        : ncclSuccess;
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t communicator, ncclResult_t *state)
{
    if (!communicator || !state)
        return ncclInvalidArgument;
    *state = state_of(communicator);
    return ncclSuccess;
}

/* As in the real library, each asks for the state through the exported symbol, so a preload sees that call. */
#define GETTER(function, field) \
    ncclResult_t function(ncclComm_t communicator, int *value) \
    { \
        ncclResult_t state; \
        if (!value || ncclCommGetAsyncError(communicator, &state) || state == ncclInProgress) \
            return ncclInvalidArgument; \
        *value = communicator->field; \
        return ncclSuccess; \
    }
GETTER(ncclCommCount, size)
GETTER(ncclCommUserRank, rank)
GETTER(ncclCommCuDevice, device)

/* These two are newer than the header, and each has a barrier of all the ranks. No memory is let go here. */
ncclResult_t ncclCommSuspend(ncclComm_t communicator, int flags)
{
    return run_errand((Errand){.advance = all_have_come, .communicator = communicator});
}

ncclResult_t ncclCommResume(ncclComm_t communicator)
{
    return run_errand((Errand){.advance = all_have_come, .communicator = communicator});
}

ncclResult_t ncclCommRegister(ncclComm_t communicator, void *buffer, size_t size, void **registration)
{
    *registration = buffer;
    return ncclSuccess;
}

ncclResult_t ncclCommDeregister(ncclComm_t communicator, void *registration)
{
    return ncclSuccess;
}

ncclResult_t ncclCommWindowRegister(ncclComm_t communicator, void *buffer, size_t size, ncclWindow_t *window, int flags)
{
    *window = buffer;
    return run_errand((Errand){.advance = all_have_come, .communicator = communicator});
}

ncclResult_t ncclCommWindowDeregister(ncclComm_t communicator, ncclWindow_t window)
{
    return ncclSuccess;
}

ncclResult_t ncclMemAlloc(void **pointer, size_t size)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemGenericAllocationHandle physical;
    CUdeviceptr address;
    size = round_up(size, GRANULARITY);
    if (ensure_context())
        return ncclUnhandledCudaError;
    CUDA_TRY(cuCtxGetDevice, &properties.location.id);
    CUDA_TRY(cuMemCreate, &physical, size, &properties, 0);
    CUDA_TRY(cuMemAddressReserve, &address, size, GRANULARITY, 0, 0);
    CUDA_TRY(cuMemMap, address, size, 0, physical, 0);
    CUDA_TRY(cuMemSetAccess, address, size, &(CUmemAccessDesc){properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
             1);
    *pointer = (void *)address;
    return ncclSuccess;
}

ncclResult_t ncclMemFree(void *pointer)
{
    CUmemGenericAllocationHandle physical;
    size_t size;
    CUDA_TRY(cuMemRetainAllocationHandle, &physical, pointer);
    CUDA_TRY(cuMemRelease, physical);
    CUDA_TRY(cuMemGetAddressRange_v2, NULL, &size, (CUdeviceptr)pointer);
    CUDA_TRY(cuMemUnmap, (CUdeviceptr)pointer, size);
    CUDA_TRY(cuMemRelease, physical);
    CUDA_TRY(cuMemAddressFree, (CUdeviceptr)pointer, size);
    return ncclSuccess;
}
