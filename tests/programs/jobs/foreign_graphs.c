/* usage: foreign_graphs SCENARIO...
 * Graphs as XLA, llama.cpp and hand-written CUDA make them. A first scenario makes a graph that uses `doomed`, and the
 * later ones change, free and replay. */
#include "fixture.h"

#include <stddef.h>

enum { STEPS = 60, SLICE = 512 };

static CUdeviceptr doomed;
static CUgraph graph;
static CUgraphNode node;
static CUgraphExec executable;

static CUgraph new_graph(void)
{
    CUgraph made;
    REQUIRE(cuGraphCreate(&made, 0));
    return made;
}

#define STORE_TO(address) \
    { \
        fixture.store, 1, 1, 1, 1, 1, 1, .kernelParams = (void *[]) \
        { \
            &(CUdeviceptr){address}, (CUdeviceptr[3]){0}, &(int) \
            { \
                STORED_VALUE \
            } \
        } \
    }

static CUgraphNode add_harmless(CUgraph to)
{
    CUgraphNode added;
    REQUIRE(cuGraphAddKernelNode(&added, to, NULL, 0, &(CUDA_KERNEL_NODE_PARAMS)STORE_TO(fixture.buffer)));
    return added;
}

/* The node of interest is neither first nor last, so that a wrong index shows. */
static CUgraph build(CUdeviceptr target)
{
    CUgraph built = new_graph();
    add_harmless(built);
    REQUIRE(cuGraphAddKernelNode(&node, built, NULL, 0, &(CUDA_KERNEL_NODE_PARAMS)STORE_TO(target))); /* @kernel */
    add_harmless(built);
    return built;
}

/* ---- Ways to make a graph */

static void kernel(void)
{
    graph = build(doomed);
}

static void generic(void)
{
    CUgraphNodeParams work = {CU_GRAPH_NODE_TYPE_KERNEL, .kernel = STORE_TO(doomed)};
    REQUIRE(cuGraphAddNode(&node, graph = new_graph(), NULL, NULL, 0, &work)); /* @generic */
}

static void packed_library_kernel(void)
{
    CUlibrary library;
    struct store_arguments arguments = {.target = doomed};
    size_t size = offsetof(struct store_arguments, value) + sizeof arguments.value;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUDA_KERNEL_NODE_PARAMS work = {NULL, 1, 1, 1, 1, 1, 1, .extra = extra, .ctx = fixture.context};
    REQUIRE(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
    REQUIRE(cuLibraryGetKernel(&work.kern, library, "store"));
    REQUIRE(cuGraphAddKernelNode(&node, graph = new_graph(), NULL, 0, &work)); /* @packed_library_kernel */
}

static void fill(void)
{
    CUDA_MEMSET_NODE_PARAMS work = {doomed, .elementSize = 4, .width = 16, .height = 1};
    REQUIRE(cuGraphAddMemsetNode(&node, graph = new_graph(), NULL, 0, &work, fixture.context)); /* @fill */
}

static void copy(void)
{
    CUDA_MEMCPY3D work = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = doomed,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = fixture.buffer,
                          .WidthInBytes = 64,
                          .Height = 1,
                          .Depth = 1};
    REQUIRE(cuGraphAddMemcpyNode(&node, graph = new_graph(), NULL, 0, &work, fixture.context)); /* @copy */
}

static void capture_into(CUgraph existing, CUdeviceptr target)
{
    REQUIRE(cuStreamBeginCaptureToGraph(fixture.stream, existing, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    REQUIRE(cuMemsetD32Async(target, 0, 16, fixture.stream)); /* @captured */
    end_capture();
}

static void captured(void)
{
    graph = new_graph();
    add_harmless(graph);
    capture_into(graph, doomed);
    capture_into(graph, fixture.buffer);
}

/* The graph that was wrapped or cloned is destroyed, and others take its handles. */
static void replace_graph(CUgraph replacement)
{
    REQUIRE(cuGraphDestroy(graph));
    add_harmless(new_graph());
    graph = replacement;
}

static void as_child(void)
{
    CUgraph parent = new_graph();
    add_harmless(parent);
    REQUIRE(cuGraphAddChildGraphNode(&node, parent, NULL, 0, graph));
    add_harmless(parent);
    replace_graph(parent);
}

static void cloned(void)
{
    CUgraph clone;
    REQUIRE(cuGraphClone(&clone, graph));
    replace_graph(clone);
}

static CUgraph *add_if_else(CUgraph to, unsigned condition)
{
    CUgraphNodeParams work = {CU_GRAPH_NODE_TYPE_CONDITIONAL,
                              .conditional = {.type = CU_GRAPH_COND_TYPE_IF, .size = 2, .ctx = fixture.context}};
    REQUIRE(cuGraphConditionalHandleCreate(&work.conditional.handle, graph, fixture.context, condition,
                                           CU_GRAPH_COND_ASSIGN_DEFAULT));
    REQUIRE(cuGraphAddNode(&node, to, NULL, NULL, 0, &work));
    return work.conditional.phGraph_out;
}

/* `doomed` is in the second body of a conditional that lies in another. */
static void branch(unsigned condition)
{
    graph = new_graph();
    CUgraph *outer = add_if_else(graph, 1);
    add_harmless(outer[1]);
    CUgraph *inner = add_if_else(outer[0], condition);
    add_harmless(inner[0]);
    capture_into(inner[1], doomed);
}

static void branch_taken(void)
{
    branch(0);
}

static void branch_not_taken(void)
{
    branch(1);
}

static void after_conditional(void)
{
    graph = new_graph();
    add_harmless(add_if_else(graph, 1)[0]);
    capture_into(graph, doomed);
}

/* ---- What happens to it */

static void start(void)
{
    executable = instantiate(graph);
}

static void replay(void)
{
    for (int i = 0; i < STEPS && !cuGraphLaunch(executable, fixture.stream) && !cuStreamSynchronize(fixture.stream);)
        i++;
}

static void free_doomed(void)
{
    REQUIRE(cuMemFree(doomed));
}

static void update_whole(void)
{
    REQUIRE(cuGraphExecUpdate(executable, build(fixture.buffer), &(CUgraphExecUpdateResultInfo){0}));
}

static void update_node(void)
{
    REQUIRE(cuGraphExecKernelNodeSetParams(executable, node, &(CUDA_KERNEL_NODE_PARAMS)STORE_TO(fixture.buffer)));
}

static void update_node_back(void)
{
    CUgraphNodeParams work = {CU_GRAPH_NODE_TYPE_KERNEL, .kernel = STORE_TO(doomed)};
    REQUIRE(cuGraphExecNodeSetParams(executable, node, &work)); /* @update_node_back */
}

static void update_child_to(CUdeviceptr target)
{
    CUgraphNode child = node;
    REQUIRE(cuGraphExecChildGraphNodeSetParams(executable, child, build(target)));
    node = child;
}

static void update_child(void)
{
    update_child_to(fixture.buffer);
}

static void update_child_back(void)
{
    update_child_to(doomed);
}

/* A second node uses the same memory, and is the one that later scenarios change. */
static void twin(void)
{
    REQUIRE(cuGraphAddKernelNode(&node, graph, NULL, 0, &(CUDA_KERNEL_NODE_PARAMS)STORE_TO(doomed)));
}

static void disable(void)
{
    REQUIRE(cuGraphNodeSetEnabled(executable, node, 0));
}

static void enable(void)
{
    REQUIRE(cuGraphNodeSetEnabled(executable, node, 1));
}

/* ---- Whole programs */

static CUgraph capture_token(int position, int kernels)
{
    struct store_arguments arguments = {.target = fixture.buffer + (size_t)position * sizeof(int), .value = position};
    begin_capture();
    while (kernels--)
        REQUIRE(cuLaunchKernel(fixture.store, 1 + position, 1, 1, 1, 1, 1, 0, fixture.stream, PARAMETERS_OF(arguments),
                               NULL));
    return end_capture();
}

/* Each token is captured and applied as an update. The structure changes from one request to the next. */
static void serve(int tokens, int forgets_to_destroy)
{
    for (int position = 0; position < STEPS * tokens; position++) {
        graph = capture_token(position, 1 + position / tokens % 2);
        if (!executable || cuGraphExecUpdate(executable, graph, &(CUgraphExecUpdateResultInfo){0})) {
            if (executable && !forgets_to_destroy)
                REQUIRE(cuGraphExecDestroy(executable));
            start();
        }
        REQUIRE(cuGraphDestroy(graph));
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
    }
}

static void serve_by_updates(void)
{
    serve(25, 0);
}

static void serve_and_keep_old(void)
{
    serve(25, 1);
}

static void serve_with_every_update_refused(void)
{
    serve(1, 0);
}

static void patched_for_ever(void)
{
    executable = instantiate(build(fixture.buffer));
    for (int step = 0; step < STEPS; step++) {
        CUdeviceptr previous = doomed;
        REQUIRE(cuMemAlloc(&doomed, 64 * MIB));
        REQUIRE(cuMemFree(previous));
        update_node_back();
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
        REQUIRE(cuStreamSynchronize(fixture.stream));
    }
}

/* A cache of hand-built executables, keyed by an address. */
static void cache_of(size_t keys)
{
    CUgraphExec cache[STEPS] = {0};
    for (size_t step = 0; step < STEPS; step++) {
        size_t key = step % keys;
        cache[key] = cache[key] ?: instantiate(build(fixture.buffer + key * SLICE));
        REQUIRE(cuGraphLaunch(cache[key], fixture.stream));
    }
}

static void growing_cache(void)
{
    cache_of(STEPS);
}

static void bounded_cache(void)
{
    cache_of(4);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {
        SCENARIO(kernel),
        SCENARIO(generic),
        SCENARIO(packed_library_kernel),
        SCENARIO(fill),
        SCENARIO(copy),
        SCENARIO(captured),
        SCENARIO(as_child),
        SCENARIO(cloned),
        SCENARIO(branch_taken),
        SCENARIO(branch_not_taken),
        SCENARIO(after_conditional),
        SCENARIO(start),
        SCENARIO(replay),
        SCENARIO(free_doomed),
        SCENARIO(update_whole),
        SCENARIO(update_node),
        SCENARIO(update_node_back),
        SCENARIO(update_child),
        SCENARIO(update_child_back),
        SCENARIO(twin),
        SCENARIO(disable),
        SCENARIO(enable),
        SCENARIO(serve_by_updates),
        SCENARIO(serve_and_keep_old),
        SCENARIO(serve_with_every_update_refused),
        SCENARIO(patched_for_ever),
        SCENARIO(growing_cache),
        SCENARIO(bounded_cache),
    };
    set_up();
    REQUIRE(cuMemAlloc(&doomed, 64 * MIB));
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
