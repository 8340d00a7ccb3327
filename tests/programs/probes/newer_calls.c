/* usage: newer_calls SCENARIO...
 * Uses what libnewer_driver.c adds. */
#include "fixture.h"

#include <dlfcn.h>

#define NEWER(name, ...) ((CUresult(*)(__VA_ARGS__))dlsym(RTLD_DEFAULT, #name))

enum { FUTURE = 99000, PART_OF_DEVICE = 6, REPLAYS = 30 };

static CUresult (*future_launch)(CUfunction, CUstream, void **, double, int, int, int, int);

static void replay(CUgraph graph)
{
    CUgraphExec executable = instantiate(graph);
    for (int i = 0; i < REPLAYS; i++)
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
}

static void work(void)
{
    replay(capture_store(fixture.buffer));
}

static void look_up(void)
{
    REQUIRE(cuGetProcAddress("cuLaunchKernel", (void **)&future_launch, FUTURE, 0, NULL));
}

static void call_it(void)
{
    struct store_arguments arguments = {.target = fixture.buffer};
    REQUIRE(future_launch(fixture.store, fixture.stream, PARAMETERS_OF(arguments), 0.5, 1, 2, 3, 4));
}

static void add_node(void)
{
    CUgraph graph;
    CUgraphNode node;
    CUgraphNodeParams what = {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                              .alloc = {.poolProps = pool_on_device(0), .bytesize = 3 * (size_t)MIB}};
    REQUIRE(cuGraphCreate(&graph, 0));
    REQUIRE(NEWER(cuGraphAddNode_v3, CUgraphNode *, CUgraph, void *, void *, size_t, void *)(&node, graph, NULL, NULL,
                                                                                             0, &what));
}

static void recapture(void)
{
    CUdeviceptr first, second;
    REQUIRE(cuMemAlloc(&first, MIB));
    REQUIRE(cuMemAlloc(&second, MIB));
    CUgraph graph = capture_store(first);
    REQUIRE(NEWER(cuStreamBeginRecaptureToGraph, CUstream, int, CUgraph, void *, void *)(fixture.stream, 0, graph, NULL,
                                                                                         NULL));
    launch_store(fixture.stream, second);
    CUgraphExec executable = instantiate(end_capture());
    REQUIRE(cuMemFree(first));
    REQUIRE(cuGraphLaunch(executable, fixture.stream) || cuCtxSynchronize());
    REQUIRE(cuMemFree(second)); /* @freed */
    cuGraphLaunch(executable, fixture.stream);
}

static void copy_from_pageable(void)
{
    static char pageable[2][64];
    CUdeviceptr to[] = {fixture.buffer, fixture.buffer + 64}, from[] = {(CUdeviceptr)pageable[0], fixture.buffer + MIB};
    begin_capture();
    REQUIRE(cuMemcpyBatchAsync(to, from, (size_t[]){24, 32}, 2, NULL, NULL, 0, fixture.stream));
    REQUIRE(NEWER(cuMemcpyWithAttributesAsync, CUdeviceptr, void *, size_t, void *, CUstream)(to[0], pageable[1], 40,
                                                                                              NULL, fixture.stream));
    replay(end_capture());
}

static void create_in_part_of_device(void)
{
    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp properties = on_device(0);
    properties.location = (CUmemLocation){(CUmemLocationType)PART_OF_DEVICE, 3 << 8 | 1};
    REQUIRE(cuMemCreate(&handle, 2 * (size_t)MIB, &properties, 0));
}

static void create_array(void)
{
    CUarray array;
    REQUIRE(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){0}));
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(work),
        SCENARIO(look_up),
        SCENARIO(call_it),
        SCENARIO(add_node),
        SCENARIO(recapture),
        SCENARIO(copy_from_pageable),
        SCENARIO(create_in_part_of_device),
        SCENARIO(create_array),
    };
    (void)count;
    set_up();
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
