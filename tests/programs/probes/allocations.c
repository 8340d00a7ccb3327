/* usage: allocations SCENARIO... */
#include "fixture.h"

#include <errno.h>

static void simple(void)
{
    CUdeviceptr plain, pitched, managed;
    void *host, *pinned;
    size_t pitch;
    REQUIRE(cuMemAlloc(&plain, 1001));
    REQUIRE(cuMemAllocPitch(&pitched, &pitch, 100, 3, 4));
    REQUIRE(cuMemAllocManaged(&managed, 1003, CU_MEM_ATTACH_GLOBAL));
    REQUIRE(cuMemAllocHost(&host, 1004));
    REQUIRE(cuMemHostAlloc(&pinned, 1005, 0));
    REQUIRE(cuMemFree(plain));
    REQUIRE(cuMemFree(pitched));
    REQUIRE(cuMemFree(managed));
    REQUIRE(cuMemFreeHost(host));
    REQUIRE(cuMemFreeHost(pinned));
    REQUIRE(cuMemFree(0));
    tell("plain", plain);
    tell("pitched", pitched);
    tell("pitch", pitch);
    tell("managed", managed);
    tell("host", (uintptr_t)host);
    tell("pinned", (uintptr_t)pinned);
}

static void stream_ordered(void)
{
    CUdeviceptr first, second;
    CUmemoryPool pool;
    REQUIRE(cuDeviceGetDefaultMemPool(&pool, 0));
    REQUIRE(cuMemAllocAsync(&first, 2001, fixture.stream));
    REQUIRE(cuMemAllocFromPoolAsync(&second, 2002, pool, fixture.stream));
    REQUIRE(cuMemFreeAsync(first, fixture.stream));
    REQUIRE(cuStreamSynchronize(fixture.stream));
    REQUIRE(cuMemFree(second));
    tell("first", first);
    tell("second", second);
    tell("stream", (uintptr_t)fixture.stream);
}

static void mapped(void)
{
    CUmemAllocationProp properties = on_device(0);
    CUmemGenericAllocationHandle low, high;
    CUdeviceptr base;
    REQUIRE(cuMemAddressReserve(&base, 8 * MIB, 0, 0, 0));
    REQUIRE(cuMemCreate(&low, 2 * MIB, &properties, 0));
    REQUIRE(cuMemCreate(&high, 4 * MIB, &properties, 0));
    REQUIRE(cuMemMap(base, 2 * MIB, 0, low, 0));
    REQUIRE(cuMemMap(base + 2 * MIB, 4 * MIB, 0, high, 0));
    REQUIRE(cuMemRelease(low));
    REQUIRE(cuMemUnmap(base, 6 * MIB));
    REQUIRE(cuMemRelease(high));
    REQUIRE(cuMemAddressFree(base, 8 * MIB));
    tell("base", base);
    tell("low", low);
    tell("high", high);
}

static void refused(void)
{
    CUdeviceptr memory;
    tell("too_much", cuMemAlloc(&memory, (size_t)1 << 46));
    tell("wrong_kind", cuMemFreeHost((void *)fixture.buffer));
    tell("buffer", fixture.buffer);
}

static void registered(void)
{
    void *memory = aligned_alloc(4096, 8192);
    REQUIRE(cuMemHostRegister(memory, 8192, 0));
    REQUIRE(cuMemHostUnregister(memory));
    tell("memory", (uintptr_t)memory);
    free(memory);
}

static void physical_on_host(void)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}};
    CUmemGenericAllocationHandle handle;
    REQUIRE(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    map_somewhere(handle, 2 * MIB);
    REQUIRE(cuMemRelease(handle));
    tell("handle", handle);
}

/* The second mapping is made while only a retained reference is left, and the third after even that had gone. */
static void retained(void)
{
    CUmemAllocationProp properties = on_device(0);
    CUmemGenericAllocationHandle handle, again;
    REQUIRE(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    CUdeviceptr first = map_somewhere(handle, 2 * MIB);
    REQUIRE(cuMemRetainAllocationHandle(&again, (void *)first));
    REQUIRE(cuMemRelease(handle));
    map_somewhere(again, 2 * MIB);
    REQUIRE(cuMemRelease(again));
    REQUIRE(cuMemRetainAllocationHandle(&again, (void *)(first + 512)));
    map_somewhere(again, 2 * MIB);
    REQUIRE(cuMemRelease(again));
}

static void too_much_of_each(void)
{
    const size_t size = (size_t)1 << 40;
    CUmemAllocationProp properties = on_device(0);
    CUmemGenericAllocationHandle handle;
    CUdeviceptr memory;
    size_t pitch;
    cuMemAlloc(&memory, size);
    cuMemAllocPitch(&memory, &pitch, MIB, size / MIB, 4);
    cuMemCreate(&handle, size, &properties, 0);
    cuMemAllocAsync(&memory, size, fixture.stream);
    tell("invalid", cuMemAlloc(&memory, 0));
    tell("size", size);
}

static void launch_and_wait(CUgraph graph)
{
    REQUIRE(cuGraphLaunch(instantiate(graph), fixture.stream));
    REQUIRE(cuStreamSynchronize(fixture.stream));
}

static void captured_nodes(void)
{
    CUdeviceptr scratch, result;
    cuuint64_t reserved;
    begin_capture();
    REQUIRE(cuMemAllocAsync(&scratch, 3 * MIB, fixture.stream));
    REQUIRE(cuMemAllocAsync(&result, 5 * MIB, fixture.stream));
    REQUIRE(cuMemFreeAsync(scratch, fixture.stream));
    launch_and_wait(end_capture());
    REQUIRE(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved));
    REQUIRE(cuMemFree(result));
    REQUIRE(cuDeviceGraphMemTrim(0));
    tell("first", scratch);
    tell("second", result);
    tell("reserved", reserved);
}

static void built_nodes(void)
{
    CUDA_MEM_ALLOC_NODE_PARAMS first = {.poolProps = pool_on_device(0), .bytesize = 3 * MIB};
    CUgraphNodeParams second = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC}, freeing = {.type = CU_GRAPH_NODE_TYPE_MEM_FREE};
    second.alloc.poolProps = pool_on_device(0);
    second.alloc.bytesize = 5 * MIB;
    CUgraphNode nodes[4];
    CUgraph graph;
    cuuint64_t reserved;
    REQUIRE(cuGraphCreate(&graph, 0));
    REQUIRE(cuGraphAddMemAllocNode(&nodes[0], graph, NULL, 0, &first));
    REQUIRE(cuGraphAddNode(&nodes[1], graph, &nodes[0], NULL, 1, &second));
    REQUIRE(cuGraphAddMemFreeNode(&nodes[2], graph, &nodes[1], 1, first.dptr));
    freeing.free.dptr = second.alloc.dptr;
    REQUIRE(cuGraphAddNode(&nodes[3], graph, &nodes[2], NULL, 1, &freeing));
    launch_and_wait(graph);
    REQUIRE(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved));
    REQUIRE(cuDeviceGraphMemTrim(0));
    tell("first", first.dptr);
    tell("second", second.alloc.dptr);
    tell("reserved", reserved);
}

/* The thread stays on the first device throughout. */
static void other_devices(void)
{
    CUcontext second;
    CUstream stream;
    CUmemoryPool pool;
    CUmemPoolProps pool_properties = pool_on_device(2);
    CUmemAllocationProp properties = on_device(3);
    CUmemGenericAllocationHandle handle;
    CUdeviceptr memory;
    REQUIRE(cuDevicePrimaryCtxRetain(&second, 1));
    REQUIRE(cuCtxPushCurrent(second));
    REQUIRE(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    REQUIRE(cuCtxPopCurrent(NULL));
    REQUIRE(cuMemAllocAsync(&memory, 1, stream));
    cuMemAllocAsync(&memory, (size_t)1 << 40, stream);
    REQUIRE(cuMemPoolCreate(&pool, &pool_properties));
    REQUIRE(cuMemAllocFromPoolAsync(&memory, 2, pool, fixture.stream));
    REQUIRE(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    map_somewhere(handle, 2 * MIB);
    REQUIRE(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    REQUIRE(cuMemAllocAsync(&memory, 4, stream));
    REQUIRE(cuStreamEndCapture(stream, &(CUgraph){0}));
    REQUIRE(cuCtxGetCurrent(&second));
    tell("context_kept", second == fixture.context);
}

static void context_destroyed(void)
{
    CUcontext context;
    CUdeviceptr plain, pooled;
    void *pinned;
    REQUIRE(cuCtxCreate(&context, NULL, 0, 0));
    REQUIRE(cuMemAlloc(&plain, 1));
    REQUIRE(cuMemAllocHost(&pinned, 2));
    REQUIRE(cuMemAllocAsync(&pooled, 3, NULL));
    REQUIRE(cuCtxDestroy(context));
    tell("plain", plain);
    tell("pinned", (uintptr_t)pinned);
}

static void reset(void)
{
    REQUIRE(cuDevicePrimaryCtxReset(0));
}

static void let_go(void)
{
    REQUIRE(cuDevicePrimaryCtxRelease(0));
}

static void inner(void)
{
    CUdeviceptr memory;
    REQUIRE(cuMemAlloc(&memory, 3001)); /* @inner */
}

static void nested(void)
{
    inner(); /* @outer */
}

/* With a bad output folder, opening the trace sets errno on the way. */
static void errno_kept(void)
{
    errno = EDOM;
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, -1);
    tell("errno", errno);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {
        SCENARIO(set_up),           SCENARIO(simple),        SCENARIO(stream_ordered),    SCENARIO(mapped),
        SCENARIO(refused),          SCENARIO(nested),        SCENARIO(errno_kept),        SCENARIO(registered),
        SCENARIO(physical_on_host), SCENARIO(retained),      SCENARIO(too_much_of_each),  SCENARIO(captured_nodes),
        SCENARIO(built_nodes),      SCENARIO(other_devices), SCENARIO(context_destroyed), SCENARIO(reset),
        SCENARIO(let_go),
    };
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
