/* What the nodes of a captured graph give back, and the two kinds of kernel handle. */
#include "conformance.h"

#include <stddef.h>
#include <string.h>

typedef struct {
    CUdeviceptr target;
    Padded unused;
    int value;
} StoreArguments;

static CUkernel load_kernel(void)
{
    CUlibrary library;
    CUkernel kernel;
    REQUIRE(cuLibraryLoadData(&library, kernels_ptx, NULL, NULL, 0, NULL, NULL, 0));
    REQUIRE(cuLibraryGetKernel(&kernel, library, "store"));
    return kernel;
}

static const char *compare(const void *handle, const void *launched)
{
    return !handle ? "null" : handle == launched ? "as launched" : "another";
}

static void show_kernel_node(const char *name, CUgraph graph, const void *launched)
{
    CUDA_KERNEL_NODE_PARAMS node = {0};
    const char *text = "";
    REQUIRE(cuGraphKernelNodeGetParams(first_node(graph), &node));
    printf("nodes.%s.handles: func %s, kern %s, ctx %s\n", name, compare(node.func, launched),
           compare(node.kern, launched), node.ctx ? "set" : "null");
    if (node.func) {
        CUresult result = cuFuncGetName(&text, node.func);
        printf("nodes.%s.func_name: %s %s\n", name, result_name(result), result ? "" : text);
    }
    printf("nodes.%s.arguments: kernelParams %s, extra %s\n", name, node.kernelParams ? "set" : "null",
           node.extra ? "set" : "null");
    if (node.kernelParams)
        printf("nodes.%s.kernelParams: target %s, third at %td\n", name,
               *(CUdeviceptr *)node.kernelParams[0] == fixture.buffer ? "kept" : "lost",
               (char *)node.kernelParams[2] - (char *)node.kernelParams[0]);
    for (void **item = node.extra; item && *item != CU_LAUNCH_PARAM_END; item += 2) {
        if (*item == CU_LAUNCH_PARAM_BUFFER_SIZE)
            printf("nodes.%s.extra_size: %zu\n", name, *(size_t *)item[1]);
        else if (*item == CU_LAUNCH_PARAM_BUFFER_POINTER)
            printf("nodes.%s.extra_target: %s\n", name, *(CUdeviceptr *)item[1] == fixture.buffer ? "kept" : "lost");
    }
}

static void show_extra_launch(const char *name, size_t size)
{
    StoreArguments arguments[2] = {{.target = fixture.buffer}};
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, arguments, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    CUgraph graph;
    begin_capture();
    CUresult result = cuLaunchKernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, fixture.stream, NULL, extra);
    CUresult end = cuStreamEndCapture(fixture.stream, &graph);
    printf("nodes.%s.launch: %s, end %s\n", name, result_name(result), result_name(end));
    if (!result && !end)
        show_kernel_node(name, graph, fixture.store);
}

static void show_copy(const char *name, CUdeviceptr to, CUdeviceptr from)
{
    CUDA_MEMCPY3D copy;
    begin_capture();
    REQUIRE(cuMemcpyAsync(to, from, 64, fixture.stream));
    REQUIRE(cuGraphMemcpyNodeGetParams(first_node(end_capture()), &copy));
    printf("nodes.copy.%s: from type %d in%s%s, to type %d in%s%s, %zu x %zu x %zu\n", name, copy.srcMemoryType,
           copy.srcDevice == from ? " srcDevice" : "", copy.srcHost == (void *)from ? " srcHost" : "",
           copy.dstMemoryType, copy.dstDevice == to ? " dstDevice" : "", copy.dstHost == (void *)to ? " dstHost" : "",
           copy.WidthInBytes, copy.Height, copy.Depth);
}

static void show_memset(const char *name)
{
    CUDA_MEMSET_NODE_PARAMS fill;
    REQUIRE(cuGraphMemsetNodeGetParams(first_node(end_capture()), &fill));
    printf("nodes.memset.%s: value %u, element %u, %zu x %zu, pitch %zu\n", name, fill.value, fill.elementSize,
           fill.width, fill.height, fill.pitch);
}

static void do_nothing(void *unused)
{
    (void)unused;
}

static void observe_order(void)
{
    CUevent event = new_event();
    CUdeviceptr scratch;
    CUgraphNode nodes[16];
    size_t count = COUNT(nodes), edges = 0;
    begin_capture();
    REQUIRE(cuMemsetD8Async(fixture.buffer, 0, 64, fixture.stream));
    REQUIRE(cuEventRecord(event, fixture.stream));
    REQUIRE(cuStreamWaitEvent(fixture.side, event, 0));
    REQUIRE(cuMemcpyDtoHAsync(fixture.pinned, fixture.buffer, 64, fixture.side));
    REQUIRE(launch_store(fixture.store, fixture.stream, fixture.buffer));
    REQUIRE(cuLaunchHostFunc(fixture.side, do_nothing, NULL));
    REQUIRE(cuEventRecord(event, fixture.side));
    REQUIRE(cuStreamWaitEvent(fixture.stream, event, 0));
    REQUIRE(cuMemAllocAsync(&scratch, 256, fixture.stream));
    REQUIRE(cuMemFreeAsync(scratch, fixture.stream));
    CUgraph graph = end_capture();
    REQUIRE(cuGraphGetNodes(graph, nodes, &count));
    printf("nodes.types_in_order:");
    for (size_t i = 0; i < count; i++) {
        CUgraphNodeType type;
        REQUIRE(cuGraphNodeGetType(nodes[i], &type));
        printf(" %d", type);
    }
    REQUIRE(cuGraphGetEdges(graph, NULL, NULL, NULL, &edges));
    printf("\nnodes.edges: %zu\n", edges);
    CUDA_KERNEL_NODE_PARAMS kernel;
    show("nodes.kernel_parameters_of_memset", cuGraphKernelNodeGetParams(nodes[0], &kernel));
}

void observe_nodes(void)
{
    static char pageable[64];
    CUkernel kernel = load_kernel();
    observe_order();
    show_kernel_node("by_function", capture_stores(fixture.store, fixture.buffer, 1), fixture.store);
    show_kernel_node("by_kernel", capture_stores((CUfunction)kernel, fixture.buffer, 1), kernel);
    show_copy("device_to_device", fixture.buffer, fixture.buffer + MIB);
    show_copy("pinned_to_device", fixture.buffer, (CUdeviceptr)fixture.pinned);
    show_copy("device_to_pinned", (CUdeviceptr)fixture.pinned, fixture.buffer);
    show_copy("pageable_to_device", fixture.buffer, (CUdeviceptr)pageable);
    begin_capture();
    REQUIRE(cuMemsetD8Async(fixture.buffer, 3, 64, fixture.stream));
    show_memset("bytes");
    begin_capture();
    REQUIRE(cuMemsetD32Async(fixture.buffer, 3, 64, fixture.stream));
    show_memset("words");

    CUgraph empty = capture_stores(fixture.store, fixture.buffer, 0);
    CUgraphExec executable;
    CUgraphNode none;
    size_t count = 0;
    show("nodes.empty.get_zero_nodes", cuGraphGetNodes(empty, &none, &count));
    REQUIRE(cuGraphInstantiate(&executable, empty, 0));
    show("nodes.empty.launch", cuGraphLaunch(executable, fixture.stream));

    show_extra_launch("by_extra", offsetof(StoreArguments, value) + sizeof(int));
    show_extra_launch("by_short_extra", 16);
    show_extra_launch("by_long_extra", 64);
}

void observe_handle_kinds(void)
{
    CUkernel kernel = load_kernel();
    CUfunction function;
    const char *name;
    size_t offset, size;
    for (size_t i = 0; i < 4; i++) {
        offset = size = 99;
        CUresult result = cuFuncGetParamInfo(fixture.store, i, &offset, &size);
        printf("kinds.function_parameter_%zu: %s, offset %zu, size %zu\n", i, result_name(result), offset, size);
    }
    show("kinds.kernel_last_parameter", cuKernelGetParamInfo(kernel, 2, &offset, &size));
    show("kinds.kernel_past_last_parameter", cuKernelGetParamInfo(kernel, 3, &offset, &size));
    REQUIRE(cuKernelGetName(&name, kernel));
    show_fact("kinds.kernel_is_named", strcmp(name, "store") == 0);
    REQUIRE(cuKernelGetFunction(&function, kernel));
    show_fact("kinds.function_of_kernel_is_same_handle", (void *)function == kernel);
    show("kinds.cuFuncGetName_of_kernel", cuFuncGetName(&name, (CUfunction)kernel));
    show("kinds.cuFuncGetParamInfo_of_kernel", cuFuncGetParamInfo((CUfunction)kernel, 0, &offset, &size));
    show("kinds.cuFuncGetName_of_null", cuFuncGetName(&name, NULL));
    show("kinds.cuKernelGetName_of_function", cuKernelGetName(&name, (CUkernel)fixture.store));
    show("kinds.cuKernelGetParamInfo_of_function", cuKernelGetParamInfo((CUkernel)fixture.store, 0, &offset, &size));
}
