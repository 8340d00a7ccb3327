/* Runs each section in a process of its own, so that a fault, a crash or a hang costs only that section. */
#include "conformance.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SECTION_SECONDS = 30 };

Fixture fixture;

#define STORE_PTX(name) \
    ".visible .entry " name "(.param .u64 target, .param .align 8 .b8 unused[24], .param .u32 value)\n" \
    "{\n" \
    "  .reg .b32 %r; .reg .b64 %a;\n" \
    "  ld.param.u64 %a, [target]; ld.param.u32 %r, [value];\n" \
    "  st.global.u32 [%a], %r;\n" \
    "  ret;\n" \
    "}\n"
#define SPIN_PTX \
    ".visible .entry spin(.param .u64 nanoseconds)\n" \
    "{\n" \
    "  .reg .pred %p; .reg .b64 %end, %now;\n" \
    "  ld.param.u64 %end, [nanoseconds]; mov.u64 %now, %globaltimer; add.u64 %end, %end, %now;\n" \
    "again:\n" \
    "  mov.u64 %now, %globaltimer; setp.lt.u64 %p, %now, %end;\n" \
    "  @%p bra again;\n" \
    "  ret;\n" \
    "}\n"
const char kernels_ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n" STORE_PTX("store") STORE_PTX("store_twin") SPIN_PTX;

const char *result_name(CUresult result)
{
    const char *name = NULL;
    if (result == CUDA_SUCCESS)
        return "ok";
    return cuGetErrorName(result, &name) ? "unnamed" : name + sizeof "CUDA_ERROR_" - 1;
}

void show(const char *name, CUresult result)
{
    printf("%s: %s\n", name, result_name(result));
}

void show_fact(const char *name, bool holds)
{
    printf("%s: %s\n", name, holds ? "yes" : "no");
}

void require(CUresult result, const char *call)
{
    if (result) {
        show(call, result);
        exit(1);
    }
}

CUresult launch_store(CUfunction function, CUstream stream, CUdeviceptr target)
{
    Padded unused = {{0}};
    int value = 7;
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&target, &unused, &value}, NULL);
}

CUevent new_event(void)
{
    CUevent event;
    REQUIRE(cuEventCreate(&event, 0));
    return event;
}

void begin_capture(void)
{
    REQUIRE(cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraph end_capture(void)
{
    CUgraph graph;
    REQUIRE(cuStreamEndCapture(fixture.stream, &graph));
    return graph;
}

CUgraph capture_stores(CUfunction function, CUdeviceptr target, int count)
{
    begin_capture();
    for (int i = 0; i < count; i++)
        REQUIRE(launch_store(function, fixture.stream, target));
    return end_capture();
}

CUgraphNode first_node(CUgraph graph)
{
    CUgraphNode node;
    size_t count = 1;
    REQUIRE(cuGraphGetNodes(graph, &node, &count));
    return node;
}

static void set_up(void)
{
    CUmodule module;
    REQUIRE(cuInit(0));
    REQUIRE(cuDevicePrimaryCtxRetain(&fixture.context, 0));
    REQUIRE(cuCtxSetCurrent(fixture.context));
    REQUIRE(cuStreamCreate(&fixture.stream, CU_STREAM_NON_BLOCKING));
    REQUIRE(cuStreamCreate(&fixture.side, CU_STREAM_NON_BLOCKING));
    REQUIRE(cuModuleLoadData(&module, kernels_ptx));
    REQUIRE(cuModuleGetFunction(&fixture.store, module, "store"));
    REQUIRE(cuModuleGetFunction(&fixture.store_twin, module, "store_twin"));
    REQUIRE(cuModuleGetFunction(&fixture.spin, module, "spin"));
    REQUIRE(cuMemAlloc(&fixture.buffer, 4 * MIB));
    REQUIRE(cuMemHostAlloc(&fixture.pinned, 4096, 0));
}

static bool run_section(const char *name, void (*observe)(void))
{
    pid_t child = fork();
    if (child == 0) {
        alarm(SECTION_SECONDS);
        set_up();
        observe();
        exit(0);
    }
    int status = -1;
    if (child > 0)
        waitpid(child, &status, 0);
    printf("section.%s: %s\n", name, status ? "cut short" : "complete");
    return status == 0;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*observe)(void);
    } sections[] = {
        {"lookup", observe_lookup}, {"reuse", observe_reuse},           {"progress", observe_progress},
        {"memory", observe_memory}, {"capture", observe_capture_rules}, {"unsafe", observe_unsafe_calls},
        {"nodes", observe_nodes},   {"update", observe_updates},        {"kinds", observe_handle_kinds},
        {"fault", observe_fault},
    };
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool complete = true;
    for (size_t i = 0; i < COUNT(sections); i++)
        complete &= run_section(sections[i].name, sections[i].observe);
    return !complete;
}
