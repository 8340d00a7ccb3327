/* Graphs that outlive the memory they hold, through driver calls alone, with their fixed twins. */
#include "fixture.h"

#include <dlfcn.h>
#include <nccl.h>
#include <stdbool.h>

#define FROM(library, name) ((__typeof__(name) *)dlsym(library, #name))

enum { REPLAYS = 20, SIZE = 8 * MIB };

static CUdeviceptr allocate(void)
{
    CUdeviceptr buffer;
    REQUIRE(cuMemAlloc(&buffer, SIZE)); /* @allocated */
    return buffer;
}

static void replay(CUgraphExec executable)
{
    for (int i = 0; i < REPLAYS; i++)
        REQUIRE(cuGraphLaunch(executable, fixture.stream)); /* @replayed */
    REQUIRE(cuStreamSynchronize(fixture.stream));
}

static void replay_into_fault(CUgraphExec executable)
{
    REQUIRE(cuGraphLaunch(executable, fixture.stream));
    if (cuStreamSynchronize(fixture.stream)) /* @surfaced */
        abort();
}

static void kernel_argument(void)
{
    CUdeviceptr buffer = allocate();
    CUgraphExec executable = instantiate(capture_store(buffer + MIB));
    replay(executable);
    REQUIRE(cuMemFree(buffer)); /* @freed */
    replay_into_fault(executable);
}

static void freed_afterwards(void)
{
    CUdeviceptr buffer = allocate();
    replay(instantiate(capture_store(buffer)));
    REQUIRE(cuMemFree(buffer));
}

static void reused(void)
{
    CUdeviceptr buffer = allocate(), stranger;
    begin_capture();
    REQUIRE(cuMemsetD8Async(buffer, 0, 64, fixture.stream)); /* @memset */
    CUgraphExec executable = instantiate(end_capture());
    REQUIRE(cuMemFree(buffer));
    REQUIRE(cuMemAlloc(&stranger, SIZE)); /* @stranger */
    replay(executable);
}

static void in_child_graph(void)
{
    CUdeviceptr buffer = allocate();
    CUgraph parent;
    CUgraphNode node;
    REQUIRE(cuGraphCreate(&parent, 0));
    REQUIRE(cuGraphAddChildGraphNode(&node, parent, NULL, 0, capture_store(buffer)));
    CUgraphExec executable = instantiate(parent);
    REQUIRE(cuMemFree(buffer));
    replay_into_fault(executable);
}

static void pinned_source(void)
{
    void *host;
    REQUIRE(cuMemHostAlloc(&host, SIZE, 0)); /* @pinned */
    begin_capture();
    REQUIRE(cuMemcpyAsync(fixture.buffer, (CUdeviceptr)host, 64, fixture.stream));
    CUgraphExec executable = instantiate(end_capture());
    replay(executable);
    REQUIRE(cuMemFreeHost(host));
    cuGraphLaunch(executable, fixture.stream);
}

static void stream_ordered(void)
{
    CUdeviceptr buffer, keeps_pool_mapped;
    REQUIRE(cuMemAllocAsync(&keeps_pool_mapped, MIB, fixture.stream));
    REQUIRE(cuMemAllocAsync(&buffer, MIB, fixture.stream));
    CUgraphExec executable = instantiate(capture_store(buffer));
    REQUIRE(cuMemFreeAsync(buffer, fixture.stream)); /* @to_pool */
    replay(executable);
}

static void repoint(bool whole_graph, bool free_old)
{
    CUdeviceptr old = allocate(), new = allocate();
    CUgraph graph = capture_store(old);
    CUgraphExec executable = instantiate(graph);
    replay(executable);
    if (whole_graph) {
        CUgraphExecUpdateResultInfo outcome;
        REQUIRE(cuGraphExecUpdate(executable, capture_store(new), &outcome));
    } else {
        CUgraphNode node;
        CUDA_KERNEL_NODE_PARAMS launch;
        struct store_arguments arguments = {.target = new};
        REQUIRE(cuGraphGetNodes(graph, &node, &(size_t){1}));
        REQUIRE(cuGraphKernelNodeGetParams(node, &launch));
        launch.kernelParams = PARAMETERS_OF(arguments);
        REQUIRE(cuGraphExecKernelNodeSetParams(executable, node, &launch));
    }
    REQUIRE(cuMemFree(free_old ? old : new));
    replay_into_fault(executable);
}

static void updated_away(void)
{
    repoint(true, true);
}

static void updated_into(void)
{
    repoint(true, false);
}

static void node_updated_away(void)
{
    repoint(false, true);
}

static void node_updated_into(void)
{
    repoint(false, false);
}

static void map_at(CUdeviceptr address)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    CUmemGenericAllocationHandle handle;
    REQUIRE(cuMemCreate(&handle, SIZE, &properties, 0));
    REQUIRE(cuMemMap(address, SIZE, 0, handle, 0));
    REQUIRE(
        cuMemSetAccess(address, SIZE, &(CUmemAccessDesc){properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}, 1));
    REQUIRE(cuMemRelease(handle));
}

static void sleep_and(bool wake)
{
    CUdeviceptr address;
    REQUIRE(cuMemAddressReserve(&address, SIZE, 0, 0, 0));
    map_at(address);
    CUgraphExec executable = instantiate(capture_store(address));
    replay(executable);
    REQUIRE(cuMemUnmap(address, SIZE)); /* @asleep */
    if (wake)
        map_at(address);
    replay_into_fault(executable);
}

static void woken(void)
{
    sleep_and(true);
}

static void still_asleep(void)
{
    sleep_and(false);
}

/* NCCL is opened by hand, so that the other scenarios run on a machine without it. */
static void remapped_under_nccl(void)
{
    void *nccl = dlopen("libnccl.so.2", RTLD_NOW);
    require(!nccl, "dlopen");
    ncclUniqueId id;
    ncclComm_t communicator;
    CUdeviceptr address;
    REQUIRE(FROM(nccl, ncclGetUniqueId)(&id));
    REQUIRE(FROM(nccl, ncclCommInitRank)(&communicator, getenv("ONE_RANK") ? 1 : 2, id, 0));
    REQUIRE(cuMemAddressReserve(&address, SIZE, 0, 0, 0));
    map_at(address);
    REQUIRE(getenv("REGISTER") && FROM(nccl, ncclCommRegister)(communicator, (void *)address, SIZE, &(void *){0}));
    begin_capture();
    REQUIRE(FROM(nccl, ncclAllReduce)((void *)address, (void *)address, 64, ncclInt, ncclSum, communicator,
                                      fixture.stream));
    CUgraphExec executable = instantiate(end_capture());
    REQUIRE(cuMemUnmap(address, SIZE));
    map_at(address);
    replay(executable);
}

static const char struct_kernel_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                                        ".visible .entry scatter(.param .align 8 .b8 options[16])\n"
                                        "{\n"
                                        "  .reg .b64 %a;\n"
                                        "  ld.param.u64 %a, [options+8]; st.global.u32 [%a], 1;\n"
                                        "  ret;\n"
                                        "}\n";

/* The address lies in a struct, so it proves nothing until the device faults. The kernel writes through word 1. */
static void through_struct(int word)
{
    CUmodule module;
    CUfunction scatter;
    REQUIRE(cuModuleLoadData(&module, struct_kernel_ptx));
    REQUIRE(cuModuleGetFunction(&scatter, module, "scatter"));
    CUdeviceptr buffer = allocate(), options[2] = {fixture.buffer, fixture.buffer};
    options[word] = buffer;
    begin_capture();
    REQUIRE(cuLaunchKernel(scatter, 1, 1, 1, 1, 1, 1, 0, fixture.stream, (void *[]){options}, NULL));
    CUgraphExec finished = instantiate(end_capture()), bystander = instantiate(capture_store(fixture.buffer));
    replay(finished);
    replay(bystander);
    REQUIRE(cuMemFree(buffer)); /* @struct_freed */
    replay_into_fault(finished);
}

static void used_word(void)
{
    through_struct(1);
}

static void unused_word(void)
{
    through_struct(0);
}

static void eager_kernel(void)
{
    replay(instantiate(capture_store(fixture.buffer)));
    launch_store(fixture.stream, 0);
    if (cuStreamSynchronize(fixture.stream))
        exit(1);
}

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        SCENARIO(kernel_argument),
        SCENARIO(freed_afterwards),
        SCENARIO(reused),
        SCENARIO(in_child_graph),
        SCENARIO(pinned_source),
        SCENARIO(stream_ordered),
        SCENARIO(updated_away),
        SCENARIO(updated_into),
        SCENARIO(node_updated_away),
        SCENARIO(woken),
        SCENARIO(node_updated_into),
        SCENARIO(still_asleep),
        SCENARIO(used_word),
        SCENARIO(unused_word),
        SCENARIO(eager_kernel),
        SCENARIO(remapped_under_nccl),
    };
    (void)count;
    set_up();
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
