/* Which calls are "potentially unsafe" during a capture, by the capture's mode and the calling thread. */
#include "conformance.h"

#include <pthread.h>

/* Made before each capture for the call to act on, and left behind: they are small. */
static struct {
    CUdeviceptr allocation, stream_ordered, reserved, mapped;
    CUmemGenericAllocationHandle physical;
    void *pinned;
    CUevent event;
    CUstream stream;
    CUgraph graph;
    CUgraphExec executable;
    CUmodule module;
    size_t size;
} spare;

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE}};
static _Alignas(4096) char pageable[4096];

#define CALLS(X) \
    X(cuMemAlloc, &spare.allocation, 256) \
    X(cuMemFree, spare.allocation) \
    X(cuMemAllocManaged, &spare.allocation, 64, CU_MEM_ATTACH_GLOBAL) \
    X(cuMemHostAlloc, &spare.pinned, 256, 0) \
    X(cuMemFreeHost, spare.pinned) \
    X(cuMemHostRegister, pageable, sizeof pageable, 0) \
    X(cuMemAllocAsync, &spare.stream_ordered, 256, spare.stream) \
    X(cuMemFreeAsync, spare.stream_ordered, spare.stream) \
    X(cuMemCreate, &spare.physical, 2 * MIB, &on_device, 0) \
    X(cuMemMap, spare.reserved, 2 * MIB, 0, spare.physical, 0) \
    X(cuMemUnmap, spare.mapped, 2 * MIB) \
    X(cuMemGetInfo, &spare.size, &spare.size) \
    X(cuMemcpyDtoH, fixture.pinned, fixture.buffer, 4) \
    X(cuMemcpyDtoHAsync, pageable, fixture.buffer, 4, spare.stream) \
    X(cuMemsetD8, fixture.buffer, 0, 4) \
    X(cuEventQuery, spare.event) \
    X(cuEventSynchronize, spare.event) \
    X(cuStreamQuery, spare.stream) \
    X(cuStreamSynchronize, spare.stream) \
    X(cuStreamDestroy, spare.stream) \
    X(cuCtxSynchronize, ) \
    X(cuModuleLoadData, &spare.module, kernels_ptx) \
    X(cuGraphGetNodes, spare.graph, NULL, &spare.size) \
    X(cuGraphInstantiate, &spare.executable, spare.graph, 0) \
    X(cuGraphLaunch, spare.executable, spare.stream) \
    X(cuGraphExecDestroy, spare.executable) \
    X(cuGraphDestroy, spare.graph)

#define DEFINE_CALL(function, ...) \
    static CUresult call_##function(void) \
    { \
        return function(__VA_ARGS__); \
    }
CALLS(DEFINE_CALL)

typedef struct {
    const char *name;
    CUstreamCaptureMode capture_mode, thread_mode;
    bool other_thread;
} Setting;

typedef struct {
    CUresult (*call)(void);
    CUstreamCaptureMode thread_mode;
    CUresult result;
} Attempt;

static void make_spares(void)
{
    REQUIRE(cuStreamCreate(&spare.stream, CU_STREAM_NON_BLOCKING));
    REQUIRE(cuMemAlloc(&spare.allocation, 256));
    REQUIRE(cuMemAllocAsync(&spare.stream_ordered, 256, spare.stream));
    REQUIRE(cuMemHostAlloc(&spare.pinned, 256, 0));
    REQUIRE(cuMemAddressReserve(&spare.reserved, 4 * MIB, 0, 0, 0));
    REQUIRE(cuMemCreate(&spare.physical, 2 * MIB, &on_device, 0));
    spare.mapped = spare.reserved + 2 * MIB;
    REQUIRE(cuMemMap(spare.mapped, 2 * MIB, 0, spare.physical, 0));
    spare.event = new_event();
    REQUIRE(cuEventRecord(spare.event, spare.stream));
    spare.graph = capture_stores(fixture.store, fixture.buffer, 1);
    REQUIRE(cuGraphInstantiate(&spare.executable, spare.graph, 0));
    cuMemHostUnregister(pageable);
    REQUIRE(cuCtxSynchronize());
}

static void *make_attempt(void *argument)
{
    Attempt *attempt = argument;
    REQUIRE(cuCtxSetCurrent(fixture.context));
    REQUIRE(cuThreadExchangeStreamCaptureMode(&attempt->thread_mode));
    attempt->result = attempt->call();
    REQUIRE(cuThreadExchangeStreamCaptureMode(&attempt->thread_mode));
    return NULL;
}

static void show_setting(const Setting *setting, CUresult (*call)(void))
{
    Attempt attempt = {call, setting->thread_mode, CUDA_SUCCESS};
    CUgraph graph;
    make_spares();
    REQUIRE(cuStreamBeginCapture(fixture.stream, setting->capture_mode));
    if (setting->other_thread) {
        pthread_t thread;
        pthread_create(&thread, NULL, make_attempt, &attempt);
        pthread_join(thread, NULL);
    } else {
        make_attempt(&attempt);
    }
    bool broken = cuStreamEndCapture(fixture.stream, &graph) != CUDA_SUCCESS;
    printf(" %s=%d%s", setting->name, attempt.result, broken ? "(broken)" : "");
}

static void show_call(const char *name, CUresult (*call)(void))
{
#define MODE(mode) CU_STREAM_CAPTURE_MODE_##mode
    /* Named by the capture's mode, the calling thread, and that thread's mode where it is not the default. */
    static const Setting settings[] = {
        {"global/own", MODE(GLOBAL), MODE(GLOBAL), false},
        {"global/other", MODE(GLOBAL), MODE(GLOBAL), true},
        {"local/own", MODE(THREAD_LOCAL), MODE(GLOBAL), false},
        {"local/other", MODE(THREAD_LOCAL), MODE(GLOBAL), true},
        {"relaxed/own", MODE(RELAXED), MODE(GLOBAL), false},
        {"global/own-relaxed", MODE(GLOBAL), MODE(RELAXED), false},
        {"global/other-local", MODE(GLOBAL), MODE(THREAD_LOCAL), true},
    };
    printf("unsafe.%s:", name);
    for (size_t i = 0; i < COUNT(settings); i++)
        show_setting(&settings[i], call);
    printf("\n");
}

void observe_unsafe_calls(void)
{
#define SHOW_CALL(function, ...) show_call(#function, call_##function);
    CALLS(SHOW_CALL)
}
