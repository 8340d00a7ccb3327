/* usage: graphs SCENARIO... */
#include "fixture.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stddef.h>

/* cuda.h hides the older forms behind macros. */
#define EXPORTED(name, ...) ((int (*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, name))

static void capture_forms(void)
{
    for (int mode = CU_STREAM_CAPTURE_MODE_GLOBAL; mode <= CU_STREAM_CAPTURE_MODE_RELAXED; mode++) {
        REQUIRE(cuStreamBeginCapture(fixture.stream, mode));
        instantiate(end_capture());
    }
    REQUIRE(EXPORTED("cuStreamBeginCapture", CUstream)(fixture.stream));
    instantiate(end_capture());
    CUgraph graph;
    REQUIRE(cuGraphCreate(&graph, 0));
    REQUIRE(cuStreamBeginCaptureToGraph(fixture.stream, graph, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_RELAXED));
    instantiate(end_capture());
    tell("stream", (uintptr_t)fixture.stream);
}

static void broken_capture(void)
{
    CUdeviceptr memory;
    CUgraph graph;
    begin_capture();
    tell("allocation", cuMemAlloc(&memory, MIB));
    tell("end", cuStreamEndCapture(fixture.stream, &graph));
    launch_store(fixture.stream, fixture.buffer);
}

static void instantiate_forms(void)
{
    CUgraph graph = capture_store(fixture.buffer);
    CUgraphExec executables[5];
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {0};
#define WITH_LOG(name) EXPORTED(name, CUgraphExec *, CUgraph, void *, char *, size_t)
    REQUIRE(WITH_LOG("cuGraphInstantiate")(&executables[0], graph, NULL, NULL, 0));
    REQUIRE(WITH_LOG("cuGraphInstantiate_v2")(&executables[1], graph, NULL, NULL, 0));
    REQUIRE(cuGraphInstantiateWithFlags(&executables[2], graph, 0));
    REQUIRE(cuGraphInstantiateWithParams(&executables[3], graph, &parameters));
    REQUIRE(EXPORTED("cuGraphInstantiateWithParams_ptsz", CUgraphExec *, CUgraph, void *)(&executables[4], graph,
                                                                                          &parameters));
    for (int i = COUNT_OF(executables) - 1; i >= 0; i--)
        REQUIRE(cuGraphLaunch(executables[i], fixture.stream));
}

static void launch_packed(struct store_arguments arguments, size_t size)
{
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    REQUIRE(cuLaunchKernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, fixture.stream, NULL, extra));
}

static void kernels(void)
{
    CUdeviceptr at = fixture.buffer;
    struct store_arguments arguments = {at + 4, {at + 512, 5, at + 1024}, 41};
    begin_capture();
    REQUIRE(cuLaunchKernel(fixture.store, 2, 3, 4, 5, 6, 7, 128, fixture.stream, PARAMETERS_OF(arguments), NULL));
    launch_packed(arguments, offsetof(struct store_arguments, value) + sizeof arguments.value);
    launch_packed(arguments, offsetof(struct store_arguments, unused[1]));
    instantiate(end_capture());
}

/* The runtime launches CUkernel handles, which most of the driver's questions about functions refuse. */
static void library_kernel(void)
{
    CUlibrary library;
    CUkernel kernel;
    struct store_arguments arguments = {.target = fixture.buffer};
    REQUIRE(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
    REQUIRE(cuLibraryGetKernel(&kernel, library, "store"));
    begin_capture();
    REQUIRE(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, fixture.stream, PARAMETERS_OF(arguments), NULL));
    instantiate(end_capture());
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void transfers(void)
{
    void *pinned;
    REQUIRE(cuMemHostAlloc(&pinned, 4096, 0));
    begin_capture();
    REQUIRE(cuMemcpyDtoDAsync(fixture.buffer + MIB, fixture.buffer + 16, 100, fixture.stream));
    REQUIRE(cuMemcpyDtoHAsync(pinned, fixture.buffer, 200, fixture.stream));
    REQUIRE(cuMemsetD32Async(fixture.buffer + 64, 9, 75, fixture.stream));
    REQUIRE(cuLaunchHostFunc(fixture.stream, do_nothing, NULL));
    instantiate(end_capture());
    tell("pinned", (uintptr_t)pinned);
}

static CUgraph wrap(CUgraph child)
{
    CUgraph graph;
    CUgraphNode node;
    REQUIRE(cuGraphCreate(&graph, 0));
    REQUIRE(cuGraphAddChildGraphNode(&node, graph, NULL, 0, child));
    return graph;
}

static void children(void)
{
    instantiate(wrap(wrap(capture_store(fixture.buffer + 8))));
}

static void bodies(void)
{
    instantiate(capture_store(fixture.buffer));
    instantiate(capture_store(fixture.buffer + MIB));
    struct store_arguments arguments = {.target = fixture.buffer, .value = STORED_VALUE + 1};
    begin_capture();
    REQUIRE(cuLaunchKernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, fixture.stream, PARAMETERS_OF(arguments), NULL));
    instantiate(end_capture());
}

static void updates(void)
{
    CUgraph graph = capture_store(fixture.buffer);
    instantiate(graph);
    CUgraphExec executable = instantiate(graph);
    CUgraphExecUpdateResultInfo outcome;
    CUgraphNode node;
    int old_outcome;
    REQUIRE(cuGraphExecUpdate(executable, capture_store(fixture.buffer + 4), &outcome));
    REQUIRE(EXPORTED("cuGraphExecUpdate", CUgraphExec, CUgraph, CUgraphNode *,
                     int *)(executable, capture_store(fixture.buffer + 8), &node, &old_outcome));
    CUDA_KERNEL_NODE_PARAMS parameters;
    REQUIRE(cuGraphGetNodes(graph, &node, &(size_t){1}));
    REQUIRE(cuGraphKernelNodeGetParams(node, &parameters));
    REQUIRE(cuGraphExecKernelNodeSetParams(executable, node, &parameters));
    tell("refusal", cuGraphExecUpdate(executable, wrap(graph), &outcome));
}

/* Both drivers give each new graph and executable the handle of the one before. */
static void destruction(void)
{
    for (int i = 0; i < 3; i++) {
        CUgraph graph = capture_store(fixture.buffer);
        CUgraphExec executable = instantiate(graph);
        REQUIRE(cuGraphDestroy(graph));
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
        REQUIRE(cuStreamSynchronize(fixture.stream));
        REQUIRE(cuGraphExecDestroy(executable));
    }
}

static void launch_in_every_form(CUstream stream)
{
    struct store_arguments arguments = {.target = fixture.buffer};
    CUlaunchConfig config = {1, 1, 1, 1, 1, 1, .hStream = stream};
    launch_store(stream, fixture.buffer);
    REQUIRE(cuLaunchKernelEx(&config, fixture.store, PARAMETERS_OF(arguments), NULL));
    REQUIRE(cuLaunchCooperativeKernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, stream, PARAMETERS_OF(arguments)));
}

static void eager_beside_capture(void)
{
    CUstream forked, apart;
    CUevent event;
    REQUIRE(cuStreamCreate(&forked, CU_STREAM_NON_BLOCKING));
    REQUIRE(cuStreamCreate(&apart, CU_STREAM_NON_BLOCKING));
    REQUIRE(cuEventCreate(&event, 0));
    launch_in_every_form(fixture.stream);
    begin_capture();
    launch_in_every_form(fixture.stream);
    launch_in_every_form(apart);
    launch_in_every_form(NULL);
    REQUIRE(cuEventRecord(event, fixture.stream));
    REQUIRE(cuStreamWaitEvent(forked, event, 0));
    launch_in_every_form(forked);
    REQUIRE(cuEventRecord(event, forked));
    REQUIRE(cuStreamWaitEvent(fixture.stream, event, 0));
    REQUIRE(cuGraphLaunch(instantiate(end_capture()), fixture.stream));
    launch_in_every_form(forked);
}

enum { THREADS = 4, WAVES = 2, KERNELS_PER_THREAD = 2000, KERNELS_PER_RECORDING = 100 };

static void *work_in_thread(void *unused)
{
    REQUIRE(cuCtxSetCurrent(fixture.context));
    for (int i = 0; i < KERNELS_PER_THREAD; i++) {
        launch_store(CU_STREAM_PER_THREAD, fixture.buffer);
        if (i % KERNELS_PER_RECORDING)
            continue;
        CUgraph graph;
        REQUIRE(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
        launch_store(CU_STREAM_PER_THREAD, fixture.buffer);
        REQUIRE(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
        REQUIRE(cuGraphLaunch(instantiate(graph), CU_STREAM_PER_THREAD));
    }
    return unused;
}

static void threads(void)
{
    pthread_t workers[THREADS];
    for (int wave = 0; wave < WAVES; wave++) {
        for (int i = 0; i < THREADS; i++)
            REQUIRE(pthread_create(&workers[i], NULL, work_in_thread, NULL));
        for (int i = 0; i < THREADS; i++)
            REQUIRE(pthread_join(workers[i], NULL));
    }
    tell("threads", WAVES * THREADS);
    tell("kernels", WAVES * THREADS * KERNELS_PER_THREAD);
    tell("recordings", WAVES * THREADS * KERNELS_PER_THREAD / KERNELS_PER_RECORDING);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {
        SCENARIO(capture_forms),  SCENARIO(broken_capture), SCENARIO(instantiate_forms), SCENARIO(kernels),
        SCENARIO(library_kernel), SCENARIO(transfers),      SCENARIO(children),          SCENARIO(bodies),
        SCENARIO(updates),        SCENARIO(destruction),    SCENARIO(threads),           SCENARIO(eager_beside_capture),
    };
    set_up();
    tell("buffer", fixture.buffer);
    run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
    REQUIRE(cuCtxSynchronize());
    return 0;
}
