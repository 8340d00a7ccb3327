/* What the shim's test programs share: a context, real kernels, and a way to tell the test what to expect. */
#pragma once

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define REQUIRE(call) require(call, #call)

enum { MIB = 1 << 20, STORED_VALUE = 7 };

/* The parameters of the kernel `store`, laid out as `extra` wants them. */
struct store_arguments {
    CUdeviceptr target;
    CUdeviceptr unused[3];
    int value;
};

static const char kernels_ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry store(.param .u64 target, .param .align 8 .b8 unused[24], .param .u32 value)\n"
    "{\n"
    "  .reg .b32 %r; .reg .b64 %a;\n"
    "  ld.param.u64 %a, [target]; ld.param.u32 %r, [value];\n"
    "  st.global.u32 [%a], %r;\n"
    "  ret;\n"
    "}\n";

static struct {
    CUcontext context;
    CUstream stream;
    CUfunction store;
    CUdeviceptr buffer; /* 4 MiB */
} fixture;

static inline void require(int result, const char *call)
{
    if (result) {
        fprintf(stderr, "%s gave %d\n", call, result);
        exit(1);
    }
}

static inline const char *variable(const char *name)
{
    require(!getenv(name), name);
    return getenv(name) ?: "";
}

/* Tests read these lines with `facts`. */
static inline void tell(const char *name, uint64_t value)
{
    printf("%s=%lu\n", name, value);
    fflush(stdout);
}

static inline void set_up(void)
{
    CUmodule module;
    REQUIRE(cuInit(0));
    REQUIRE(cuDevicePrimaryCtxRetain(&fixture.context, 0));
    REQUIRE(cuCtxSetCurrent(fixture.context));
    REQUIRE(cuStreamCreate(&fixture.stream, CU_STREAM_NON_BLOCKING));
    REQUIRE(cuModuleLoadData(&module, kernels_ptx));
    REQUIRE(cuModuleGetFunction(&fixture.store, module, "store"));
    REQUIRE(cuMemAlloc(&fixture.buffer, 4 * MIB));
}

#define PARAMETERS_OF(arguments) ((void *[]){&(arguments).target, (arguments).unused, &(arguments).value})

static inline void launch_store(CUstream stream, CUdeviceptr target)
{
    struct store_arguments arguments = {.target = target, .value = STORED_VALUE};
    REQUIRE(cuLaunchKernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, stream, PARAMETERS_OF(arguments), NULL));
}

static inline void begin_capture(void)
{
    REQUIRE(cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static inline CUgraph end_capture(void)
{
    CUgraph graph;
    REQUIRE(cuStreamEndCapture(fixture.stream, &graph));
    return graph;
}

static inline CUgraph capture_store(CUdeviceptr target)
{
    begin_capture();
    launch_store(fixture.stream, target);
    return end_capture();
}

static inline CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec executable;
    REQUIRE(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

static inline CUmemAllocationProp on_device(int device)
{
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
}

static inline CUmemPoolProps pool_on_device(int device)
{
    return (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = on_device(device).location};
}

static inline CUdeviceptr map_somewhere(CUmemGenericAllocationHandle handle, size_t size)
{
    CUdeviceptr address;
    REQUIRE(cuMemAddressReserve(&address, size, 0, 0, 0));
    REQUIRE(cuMemMap(address, size, 0, handle, 0));
    return address;
}

struct scenario {
    const char *name;
    void (*run)(void);
};

/* clang-format off */
#define SCENARIO(function) {#function, function}
/* clang-format on */

/* Runs the scenarios that the arguments name, in their order. */
static inline int run_scenarios(char **arguments, const struct scenario *scenarios, size_t count)
{
    while (*++arguments) {
        size_t i = 0;
        while (i < count && strcmp(scenarios[i].name, *arguments) != 0)
            i++;
        require(i == count, "the search for the scenario");
        scenarios[i].run();
    }
    return 0;
}
