/* usage: failed_calls SCENARIO...
 * Faults, waits, and work that goes wrong during a capture without breaking it. */
#include "fixture.h"

#include <sys/resource.h>

static CUstream side;

static void stale_replay(void)
{
    CUdeviceptr doomed;
    REQUIRE(cuMemAlloc(&doomed, 64 * MIB));
    CUgraphExec executable = instantiate(capture_store(doomed));
    REQUIRE(cuMemFree(doomed));
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
}

static void null_store(void)
{
    launch_store(fixture.stream, 0);
}

static void freed_store(void)
{
    CUdeviceptr doomed;
    REQUIRE(cuMemAlloc(&doomed, 64 * MIB));
    launch_store(fixture.stream, doomed);
    REQUIRE(cuStreamSynchronize(fixture.stream));
    REQUIRE(cuMemFree(doomed));
    launch_store(fixture.stream, doomed);
}

/* Three kernels on the main stream are left unfinished, and two on the side stream after its wait. */
static void kernels_on_two_streams(void)
{
    launch_store(side, fixture.buffer);
    REQUIRE(cuCtxSynchronize());
    for (int i = 0; i < 3; i++) {
        launch_store(fixture.stream, fixture.buffer);
        launch_store(side, fixture.buffer);
    }
    REQUIRE(cuStreamSynchronize(side));
    launch_store(side, fixture.buffer);
    launch_store(side, fixture.buffer);
}

static void many_kernels(void)
{
    for (int i = 0; i < 1000; i++)
        launch_store(side, fixture.buffer);
}

static void wait_for_stream(void)
{
    for (int i = 0; i < 100; i++)
        tell("result", cuStreamSynchronize(fixture.stream));
}

static void wait_for_context(void)
{
    tell("result", cuCtxSynchronize());
}

static void poll_stream(void)
{
    CUresult result;
    while ((result = cuStreamQuery(fixture.stream)) == CUDA_ERROR_NOT_READY) {
    }
    tell("result", result);
}

static void read_back(void)
{
    int value;
    CUresult result = cuMemcpyDtoHAsync(&value, fixture.buffer, sizeof value, fixture.stream);
    tell("result", result ?: cuStreamSynchronize(fixture.stream));
}

static void crash(void)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    abort();
}

static void waits(void)
{
    CUgraphExec executable = instantiate(capture_store(fixture.buffer));
    REQUIRE(cuCtxSynchronize());
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
    REQUIRE(cuStreamSynchronize(side));
    wait_for_stream();
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
    poll_stream();
    REQUIRE(cuGraphLaunch(executable, side));
    REQUIRE(cuCtxSynchronize());
    REQUIRE(cuCtxSynchronize());
    REQUIRE(cuStreamSynchronize(side));
}

static void host_copies(void)
{
    static char pageable[256];
    char *registered = aligned_alloc(4096, 4096);
    void *pinned;
    CUdeviceptr managed, of_graph;
    REQUIRE(cuMemHostAlloc(&pinned, 4096, 0));
    REQUIRE(cuMemHostRegister(registered, 4096, 0));
    REQUIRE(cuMemAllocManaged(&managed, 4096, CU_MEM_ATTACH_GLOBAL));
    tell("pageable", (uintptr_t)pageable);
    begin_capture();
    REQUIRE(cuMemAllocAsync(&of_graph, 4096, fixture.stream));
    CUdeviceptr sound[] = {(uintptr_t)pinned, (uintptr_t)registered, managed, of_graph};
    for (size_t i = 0; i < COUNT_OF(sound); i++)
        REQUIRE(cuMemcpyAsync(fixture.buffer, sound[i], 8, fixture.stream));
    REQUIRE(cuMemcpyHtoDAsync(fixture.buffer, pageable, 100, fixture.stream));
    REQUIRE(cuMemcpyAsync((uintptr_t)pageable, fixture.buffer, 200, fixture.stream));
    CUgraph graph = end_capture();
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = pageable,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = fixture.buffer,
                          .WidthInBytes = 50,
                          .Height = 1,
                          .Depth = 1};
    CUgraphNode node;
    REQUIRE(cuGraphAddMemcpyNode(&node, graph, NULL, 0, &copy, fixture.context));
    REQUIRE(cuMemcpyHtoDAsync(fixture.buffer, pageable, 100, fixture.stream));
}

static void stray_work(void)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    begin_capture();
    launch_store(side, fixture.buffer);
    REQUIRE(cuMemcpyDtoDAsync(fixture.buffer, fixture.buffer + 64, 8, side));
    REQUIRE(cuThreadExchangeStreamCaptureMode(&mode));
    launch_store(side, fixture.buffer);
    REQUIRE(cuThreadExchangeStreamCaptureMode(&mode));
    REQUIRE(cuMemsetD8Async(fixture.buffer, 0, 8, side));
    end_capture();
    launch_store(side, fixture.buffer);
}

static void much_stray_work(void)
{
    begin_capture();
    many_kernels();
    end_capture();
}

static void do_nothing(void *unused)
{
    (void)unused;
}

/* Captures a memset, a host function, a copy and a kernel, and then points the three elsewhere. */
static void patched_nodes(void)
{
    begin_capture();
    REQUIRE(cuMemsetD8Async(fixture.buffer, 0, 8, fixture.stream));
    REQUIRE(cuLaunchHostFunc(fixture.stream, do_nothing, NULL));
    REQUIRE(cuMemcpyDtoDAsync(fixture.buffer, fixture.buffer + 64, 8, fixture.stream));
    launch_store(fixture.stream, fixture.buffer);
    CUgraph graph = end_capture();
    CUgraphExec executable = instantiate(graph);
    CUgraphNode nodes[4];
    REQUIRE(cuGraphGetNodes(graph, nodes, &(size_t){COUNT_OF(nodes)}));

    CUDA_MEMSET_NODE_PARAMS fill;
    REQUIRE(cuGraphMemsetNodeGetParams(nodes[0], &fill));
    fill.dst += 1024;
    REQUIRE(cuGraphExecMemsetNodeSetParams(executable, nodes[0], &fill, fixture.context));
    CUDA_MEMCPY3D copy;
    REQUIRE(cuGraphMemcpyNodeGetParams(nodes[2], &copy));
    copy.dstDevice += 2048;
    REQUIRE(cuGraphExecMemcpyNodeSetParams(executable, nodes[2], &copy, fixture.context));
    struct store_arguments arguments = {.target = fixture.buffer + 4096};
    CUDA_KERNEL_NODE_PARAMS launch;
    REQUIRE(cuGraphKernelNodeGetParams(nodes[3], &launch));
    launch.kernelParams = PARAMETERS_OF(arguments);
    REQUIRE(cuGraphExecKernelNodeSetParams(executable, nodes[3], &launch));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(stale_replay),
        SCENARIO(null_store),
        SCENARIO(freed_store),
        SCENARIO(kernels_on_two_streams),
        SCENARIO(many_kernels),
        SCENARIO(wait_for_stream),
        SCENARIO(wait_for_context),
        SCENARIO(poll_stream),
        SCENARIO(read_back),
        SCENARIO(crash),
        SCENARIO(waits),
        SCENARIO(host_copies),
        SCENARIO(stray_work),
        SCENARIO(much_stray_work),
        SCENARIO(patched_nodes),
    };
    (void)count;
    set_up();
    REQUIRE(cuStreamCreate(&side, CU_STREAM_NON_BLOCKING));
    tell("stream", (uintptr_t)fixture.stream);
    tell("side", (uintptr_t)side);
    tell("buffer", fixture.buffer);
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
