/* Executables: what an update accepts, and what a replay over freed memory does. */
#include "conformance.h"

#include <dlfcn.h>
#include <string.h>

static void show_update(const char *name, CUgraph original, CUgraph changed)
{
    CUgraphExec executable;
    CUgraphExecUpdateResultInfo info = {0};
    REQUIRE(cuGraphInstantiate(&executable, original, 0));
    CUresult result = cuGraphExecUpdate(executable, changed, &info);
    printf("update.%s: %s, result %d, node %s\n", name, result_name(result), info.result,
           info.errorNode ? "set" : "null");
}

static CUgraph pair_of_nodes(bool chained)
{
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUgraph graph = capture_stores(fixture.store, fixture.buffer, 1);
    CUgraphNode first = first_node(graph), second;
    REQUIRE(cuGraphKernelNodeGetParams(first, &kernel));
    REQUIRE(cuGraphAddKernelNode(&second, graph, chained ? &first : NULL, chained, &kernel));
    return graph;
}

void observe_updates(void)
{
    CUgraph one = capture_stores(fixture.store, fixture.buffer, 1), parent, child;
    show_update("same_graph", one, one);
    show_update("other_address", one, capture_stores(fixture.store, fixture.buffer + 64, 1));
    show_update("other_function", one, capture_stores(fixture.store_twin, fixture.buffer, 1));
    show_update("more_nodes", one, capture_stores(fixture.store, fixture.buffer, 2));
    show_update("other_edges", pair_of_nodes(true), pair_of_nodes(false));
    begin_capture();
    REQUIRE(cuMemsetD8Async(fixture.buffer, 0, 64, fixture.stream));
    show_update("other_node_type", one, end_capture());

    CUgraphExec executable;
    CUDA_KERNEL_NODE_PARAMS kernel;
    CUDA_GRAPH_INSTANTIATE_PARAMS parameters = {.result_out = CUDA_GRAPH_INSTANTIATE_ERROR};
    REQUIRE(cuGraphInstantiateWithParams(&executable, one, &parameters));
    printf("update.instantiate_result: %d\n", parameters.result_out);
    REQUIRE(cuGraphKernelNodeGetParams(first_node(one), &kernel));
    kernel.gridDimX = 2;
    show("update.set_node", cuGraphExecKernelNodeSetParams(executable, first_node(one), &kernel));
    show("update.set_foreign_node", cuGraphExecKernelNodeSetParams(executable, first_node(pair_of_nodes(1)), &kernel));
    REQUIRE(cuGraphKernelNodeGetParams(first_node(one), &kernel));
    show_fact("update.set_node_changes_graph", kernel.gridDimX == 2);

    CUgraphNode node;
    REQUIRE(cuGraphCreate(&parent, 0));
    REQUIRE(cuGraphAddChildGraphNode(&node, parent, NULL, 0, one));
    REQUIRE(cuGraphChildGraphNodeGetGraph(node, &child));
    show_fact("update.child_is_a_clone", child != one);
}

static void show_log(void)
{
    static char text[25601];
    size_t size = sizeof text - 1;
    /* Looked up, because drivers before CUDA 12.9 lack it. */
    __typeof__(cuLogsDumpToMemory) *dump = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuLogsDumpToMemory");
    if (!dump || dump(NULL, text, &size, 0))
        return;
    for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n"))
        printf("# log: %s\n", line);
}

void observe_fault(void)
{
    CUdeviceptr doomed, bystander, address;
    CUgraphExec healthy, stale, late;
    CUevent event = new_event();
    CUgraph graph;
    CUstreamCaptureStatus status;
    size_t size;

    /* A broken capture first, for the sake of its words in the log. */
    begin_capture();
    cuMemAlloc(&address, 256);
    cuStreamEndCapture(fixture.stream, &graph);

    REQUIRE(cuMemAlloc(&doomed, 64 * MIB));
    REQUIRE(cuMemAlloc(&bystander, 64 * MIB));
    Padded rubbish = {{doomed, doomed, doomed}};
    int value = 7;
    begin_capture();
    REQUIRE(cuLaunchKernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, fixture.stream, (void *[]){&bystander, &rubbish, &value},
                           NULL));
    REQUIRE(cuGraphInstantiate(&healthy, end_capture(), 0));
    graph = capture_stores(fixture.store, doomed, 1);
    REQUIRE(cuGraphInstantiate(&stale, graph, 0));
    REQUIRE(cuGraphLaunch(stale, fixture.stream));
    REQUIRE(cuMemFree(doomed));
    REQUIRE(cuGraphLaunch(healthy, fixture.stream));
    show("fault.unused_stale_word", cuStreamSynchronize(fixture.stream));

    show("fault.launch", cuGraphLaunch(stale, fixture.stream));
    show("fault.synchronize", cuStreamSynchronize(fixture.stream));
    show("fault.then.cuStreamQuery", cuStreamQuery(fixture.side));
    show("fault.then.cuCtxSynchronize", cuCtxSynchronize());
    show("fault.then.cuLaunchKernel", launch_store(fixture.store, fixture.side, fixture.buffer));
    show("fault.then.cuGraphLaunch", cuGraphLaunch(healthy, fixture.side));
    show("fault.then.cuMemAlloc", cuMemAlloc(&address, 256));
    show("fault.then.cuMemFree", cuMemFree(bystander));
    show("fault.then.cuMemGetInfo", cuMemGetInfo(&size, &size));
    show("fault.then.cuEventRecord", cuEventRecord(event, fixture.side));
    show("fault.then.cuStreamIsCapturing", cuStreamIsCapturing(fixture.side, &status));
    show("fault.then.cuCtxGetDevice", cuCtxGetDevice(&value));
    show("fault.then.cuGraphGetNodes", cuGraphGetNodes(graph, NULL, &size));
    show("fault.then.cuGraphInstantiate", cuGraphInstantiate(&late, graph, 0));
    show("fault.then.cuGraphExecDestroy", cuGraphExecDestroy(stale));
    show("fault.then.cuGraphDestroy", cuGraphDestroy(graph));
    show_log();
}
