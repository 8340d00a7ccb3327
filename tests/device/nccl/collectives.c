/* Each collective is one kernel on the caller's stream, launched at once or when its group ends. */
#include "communicator.h"

enum { DECLARED_ARGUMENT_SIZE = 4096, CHANNELS = 2, THREADS = 512, LARGEST_REAL_PAYLOAD = 4096 };

typedef enum { ALL_GATHER, ALL_REDUCE, BROADCAST, REDUCE, REDUCE_SCATTER, EXCHANGE, SEND, RECEIVE, KINDS } Kind;

typedef struct {
    Kind kind;
    const void *from;
    void *to;
    size_t size;
    ncclComm_t communicator;
    CUstream stream;
    int peer; /* or the root */
    bool is_captured;
} Operation;

/* The part of the kernel's 4 KB parameter that is passed. */
typedef struct {
    uint64_t channel_mask, size;
    CUdeviceptr pointers[4];
} Arguments;

static __thread Operation *grouped;
static __thread size_t grouped_count;

static CUresult kernel_for(CUfunction *function, Kind kind)
{
    static const char *const names[KINDS] = {
        [ALL_GATHER] = "AllGather_RING_LL",
        [ALL_REDUCE] = "AllReduce_Sum_f32_RING_LL",
        [BROADCAST] = "Broadcast_RING_LL",
        [REDUCE] = "Reduce_Sum_f32_RING_LL",
        [REDUCE_SCATTER] = "ReduceScatter_Sum_f32_RING_LL",
        [EXCHANGE] = "SendRecv",
        [SEND] = "SendRecv",
        [RECEIVE] = "SendRecv",
    };
    static CUfunction kernels[KINDS];
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    HOLD(&mutex);
    if (!kernels[kind]) {
        char name[128];
        snprintf(name, sizeof name, "_Z%zuncclDevKernel_%s24ncclDevKernelArgsStorageILm4096EE",
                 strlen("ncclDevKernel_") + strlen(names[kind]), names[kind]);
        TRY(load_opaque_kernel(&kernels[kind], name, DECLARED_ARGUMENT_SIZE, offsetof(Arguments, pointers),
                               COUNT((Arguments){0}.pointers)));
    }
    *function = kernels[kind];
    return CUDA_SUCCESS;
}

/* A captured launch needs its description to outlive the call. NCCL allocates, uploads and waits for that in the
 * middle of the caller's capture, on a stream of its own. */
static ncclResult_t upload_plan(CUdeviceptr *plan, const Operation *operation)
{
    ncclComm_t communicator = operation->communicator;
    CUDA_TRY(cuMemAlloc_v2, plan, sizeof *operation);
    APPEND(communicator->plans, communicator->plan_count, *plan);
    CUDA_TRY(cuMemcpyAsync, *plan, (CUdeviceptr)operation, sizeof *operation, communicator->side_stream);
    CUDA_TRY(cuStreamSynchronize, communicator->side_stream);
    return ncclSuccess;
}

/* DDP compares what it gathers as it starts, so small payloads arrive as if every rank had sent the same. This relies
 * on the stand-in's device memory being host memory. */
static void deliver(const Operation *operation)
{
    int copies = operation->kind == ALL_GATHER ? operation->communicator->size : 1;
    if (operation->from && operation->to && operation->size <= LARGEST_REAL_PAYLOAD)
        for (int i = 0; i < copies; i++)
            memmove((char *)operation->to + i * operation->size, operation->from, operation->size);
}

/* Ranks whose calls differ in kind, size or root wait for ever. */
static void meet(void *argument)
{
    const Operation *operation = argument;
    Hall *hall = operation->communicator->hall;
    const PrivateTable *table;
    CUuuid id;
    memcpy(id.bytes, PRIVATE_TABLE_ID, sizeof id.bytes);
    driver()->cuGetExportTable((const void **)&table, &id);
    if (operation->kind == SEND || operation->kind == RECEIVE)
        return table->stream_await(hall_meet_peer(hall, operation->peer, operation->kind == SEND, operation->size));
    bool delivers = operation->kind == BROADCAST && operation->size <= LARGEST_PARCEL && !operation->is_captured;
    void *parcel = delivers ? hall_next_parcel(hall) : NULL;
    if (parcel && operation->from)
        memcpy(parcel, operation->from, operation->size);
    Awaited meeting = hall_meet_all(hall, operation->size << 16 | operation->peer << 8 | operation->kind);
    table->stream_await(meeting);
    if (parcel && operation->from != operation->to)
        table->receive(meeting, operation->to, parcel, operation->size);
}

static void let_go(void *argument)
{
    ((Operation *)argument)->communicator->captured--;
    free(argument);
}

/* A graph owns a user object for each launch that it captured, and meets the other ranks in a host node. */
static ncclResult_t meet_on_stream(const Operation *operation, CUgraph graph)
{
    Operation *met = (Operation *)operation;
    CUuserObject object;
    if (graph) {
        met = duplicate(operation, sizeof *operation);
        met->is_captured = true;
        met->communicator->captured++;
        CUDA_TRY(cuUserObjectCreate, &object, met, let_go, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
        CUDA_TRY(cuGraphRetainUserObject, graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE);
    }
    if (met->communicator->hall)
        CUDA_TRY(cuLaunchHostFunc, operation->stream, meet, met);
    return ncclSuccess;
}

static ncclResult_t launch(ncclComm_t communicator, void *argument)
{
    const Operation *operation = argument;
    CUstreamCaptureStatus status;
    CUdeviceptr plan = 0;
    CUfunction kernel;
    CUgraph graph = NULL;
    CUDA_TRY(cuStreamGetCaptureInfo_v3, operation->stream, &status, NULL, &graph, NULL, NULL, NULL);
    if (status == CU_STREAM_CAPTURE_STATUS_ACTIVE)
        TRY(upload_plan(&plan, operation));
    else
        deliver(operation);
    if (communicator->size > 1)
        TRY(meet_on_stream(operation, status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : NULL));
    if (kernel_for(&kernel, operation->kind))
        return ncclUnhandledCudaError;

    Arguments arguments = {(1 << CHANNELS) - 1,
                           operation->size,
                           {communicator->state, plan, (CUdeviceptr)operation->from, (CUdeviceptr)operation->to}};
    size_t size = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUlaunchConfig config = {CHANNELS, 1, 1, THREADS, 1, 1, .hStream = operation->stream};
    CUDA_TRY(cuLaunchKernelEx, &config, kernel, NULL, extra);
    return ncclSuccess;
}

static ncclResult_t enqueue(Kind kind, const void *from, void *to, size_t count, ncclDataType_t type, int peer,
                            ncclComm_t communicator, CUstream stream)
{
    static const size_t widths[ncclNumTypes] = {
        [ncclInt8] = 1,    [ncclUint8] = 1,    [ncclInt32] = 4,      [ncclUint32] = 4,
        [ncclInt64] = 8,   [ncclUint64] = 8,   [ncclFloat16] = 2,    [ncclFloat32] = 4,
        [ncclFloat64] = 8, [ncclBfloat16] = 2, [ncclFloat8e4m3] = 1, [ncclFloat8e5m2] = 1,
    };
    if (!communicator || type >= ncclNumTypes || peer < 0 || peer >= communicator->size)
        return ncclInvalidArgument;
    Operation operation = {kind, from, to, count * widths[type], communicator, stream, peer, false};
    if (!count && kind != SEND && kind != RECEIVE)
        return ncclSuccess;
    if (!group_depth)
        return on_own_terms(communicator, launch, &operation);
    APPEND(grouped, grouped_count, operation);
    return ncclSuccess;
}

ncclResult_t ncclGroupStart(void)
{
    group_depth++;
    return ncclSuccess;
}

ncclResult_t ncclGroupEnd(void)
{
    ncclResult_t result = ncclSuccess;
    if (!group_depth)
        return ncclInvalidUsage;
    if (--group_depth)
        return ncclSuccess;
    TRY(finish_grouped_errands());
    for (size_t i = 0; i < grouped_count && !result; i++)
        result = on_own_terms(grouped[i].communicator, launch, &grouped[i]);
    free(grouped);
    grouped = NULL;
    grouped_count = 0;
    return result;
}

ncclResult_t ncclAllGather(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t communicator,
                           cudaStream_t stream)
{
    return enqueue(ALL_GATHER, from, to, count, type, 0, communicator, stream);
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t reduction,
                           ncclComm_t communicator, cudaStream_t stream)
{
    return enqueue(ALL_REDUCE, from, to, count, type, 0, communicator, stream);
}

/* From NCCL 2.32. The configuration only tunes the call. */
ncclResult_t ncclAllReduceConfig(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t reduction,
                                 ncclComm_t communicator, cudaStream_t stream, const void *config)
{
    return enqueue(ALL_REDUCE, from, to, count, type, 0, communicator, stream);
}

/* Nothing waits for it here. */
ncclResult_t ncclSignal(int peer, int signal, int context, unsigned flags, ncclComm_t communicator, cudaStream_t stream)
{
    return communicator && peer >= 0 && peer < communicator->size ? ncclSuccess : ncclInvalidArgument;
}

ncclResult_t ncclReduceScatter(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t reduction,
                               ncclComm_t communicator, cudaStream_t stream)
{
    return enqueue(REDUCE_SCATTER, from, to, count, type, 0, communicator, stream);
}

ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t type, ncclRedOp_t reduction, int root,
                        ncclComm_t communicator, cudaStream_t stream)
{
    bool is_root = communicator && communicator->rank == root;
    return enqueue(REDUCE, from, is_root ? to : NULL, count, type, root, communicator, stream);
}

ncclResult_t ncclBroadcast(const void *from, void *to, size_t count, ncclDataType_t type, int root,
                           ncclComm_t communicator, cudaStream_t stream)
{
    bool is_root = communicator && communicator->rank == root;
    return enqueue(BROADCAST, is_root ? from : NULL, to, count, type, root, communicator, stream);
}

/* As in the real library, this goes through the exported symbol, so a preload sees both calls. */
ncclResult_t ncclBcast(void *data, size_t count, ncclDataType_t type, int root, ncclComm_t communicator,
                       cudaStream_t stream)
{
    return ncclBroadcast(data, data, count, type, root, communicator, stream);
}

ncclResult_t ncclAlltoAll(const void *from, void *to, size_t count, ncclDataType_t type, ncclComm_t communicator,
                          cudaStream_t stream)
{
    return enqueue(EXCHANGE, from, to, count, type, 0, communicator, stream);
}

ncclResult_t ncclSend(const void *from, size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream)
{
    return enqueue(SEND, from, NULL, count, type, peer, communicator, stream);
}

ncclResult_t ncclRecv(void *to, size_t count, ncclDataType_t type, int peer, ncclComm_t communicator,
                      cudaStream_t stream)
{
    return enqueue(RECEIVE, NULL, to, count, type, peer, communicator, stream);
}

/* No reduction is computed, so a scaled sum needs no state. */
ncclResult_t ncclRedOpCreatePreMulSum(ncclRedOp_t *reduction, void *scalar, ncclDataType_t type,
                                      ncclScalarResidence_t residence, ncclComm_t communicator)
{
    *reduction = ncclNumOps;
    return ncclSuccess;
}

ncclResult_t ncclRedOpDestroy(ncclRedOp_t reduction, ncclComm_t communicator)
{
    return ncclSuccess;
}
