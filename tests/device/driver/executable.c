/* Executables: a private clone of a graph. A replay calls its host nodes, and faults if it would use memory that is no
 * longer mapped; it moves no data. */
#include "launch_observer.h"
#include "memory.h"
#include "stream.h"

#include <sys/mman.h>

#define NEVER_CHECKED (~0ul)
#define DEVICE_BYTES_PER_NODE (2 * KIB)
#define HOST_BYTES_PER_NODE (4 * KIB)
#define HOST_BYTES_PER_EXECUTABLE (8 * KIB)

struct CUgraphExec_st {
    HandleKind kind;
    CUgraph graph;
    cuuint64_t flags;
    atomic_ulong sound_at; /* the value of `unmappings` at which all its addresses were last found mapped */
    CUDA_HOST_NODE_PARAMS *host_calls;
    size_t host_call_count;
    bool has_memory_nodes;
    Device *device;
    size_t device_bytes, host_bytes;
    void *host_memory;
};

static bool is_executable(CUgraphExec executable)
{
    return handle_is(executable, HANDLE_EXECUTABLE);
}

static void collect_host_calls(CUgraphExec executable, CUgraph graph)
{
    for (size_t i = 0; i < graph->members.count; i++) {
        CUgraphNode node = graph->members.nodes[i];
        if (node->type == CU_GRAPH_NODE_TYPE_HOST)
            APPEND(executable->host_calls, executable->host_call_count, node->host);
        else if (node->type == CU_GRAPH_NODE_TYPE_GRAPH)
            collect_host_calls(executable, node->child);
    }
}

static void contents_changed(CUgraphExec executable)
{
    executable->sound_at = NEVER_CHECKED;
    executable->host_call_count = 0;
    collect_host_calls(executable, executable->graph);
}

/* ---- Instantiation */

static size_t count_nodes(CUgraph graph)
{
    size_t count = graph->members.count;
    CUgraph *inner;
    for (size_t i = 0; i < graph->members.count; i++)
        for (size_t k = node_inner_graphs(graph->members.nodes[i], &inner); k--;)
            count += count_nodes(inner[k]);
    return count;
}

static bool has_memory_nodes(CUgraph graph)
{
    for (size_t i = 0; i < graph->members.count; i++) {
        CUgraphNodeType type = graph->members.nodes[i]->type;
        if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC || type == CU_GRAPH_NODE_TYPE_MEM_FREE)
            return true;
    }
    return false;
}

/* Executables share pages, so most cost nothing that cuMemGetInfo can see, and a few cost 2 MiB. The pages are never
 * given back, but are kept for later executables. */
static CUresult resize_executable_memory(Device *device, size_t bytes)
{
    size_t needed = round_up(bytes, PAGE);
    if (needed > device->executable_reserve) {
        TRY(device_charge(device, needed - device->executable_reserve));
        device->executable_reserve = needed;
    }
    device->executable_bytes = bytes;
    return CUDA_SUCCESS;
}

/* Fresh pages: memory from the heap may be resident already. */
static void *resident_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    return must_exist(memory == MAP_FAILED ? NULL : memory);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *handle, CUgraph graph, unsigned long long flags)
{
    CUcontext context;
    LOCKED();
    TRY(context_current(&context));
    TRY(capture_check_unsafe_call());
    EXPECT(handle && handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    size_t nodes = count_nodes(graph), device_bytes = nodes * DEVICE_BYTES_PER_NODE;
    TRY(resize_executable_memory(context->device, context->device->executable_bytes + device_bytes));
    CUgraphExec executable = *handle = handle_new(HANDLE_EXECUTABLE, sizeof *executable);
    executable->device = context->device;
    executable->device_bytes = device_bytes;
    executable->host_bytes = HOST_BYTES_PER_EXECUTABLE + nodes * HOST_BYTES_PER_NODE;
    executable->host_memory = resident_memory(executable->host_bytes);
    executable->has_memory_nodes = has_memory_nodes(graph);
    executable->graph = graph_clone(graph);
    executable->flags = flags & ~CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    contents_changed(executable);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithParams(CUgraphExec *handle, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *parameters)
{
    EXPECT(parameters, INVALID_VALUE);
    CUresult result = cuGraphInstantiateWithFlags(handle, graph, parameters->flags);
    parameters->hErrNode_out = NULL;
    parameters->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

CUresult cuGraphInstantiate_v2(CUgraphExec *handle, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_size)
{
    if (culprit)
        *culprit = NULL;
    if (log && log_size)
        *log = '\0';
    return cuGraphInstantiateWithFlags(handle, graph, 0);
}

CUresult cuGraphInstantiate(CUgraphExec *handle, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_size)
{
    return cuGraphInstantiate_v2(handle, graph, culprit, log, log_size);
}

CUresult cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t *flags)
{
    EXPECT(is_executable(executable), INVALID_VALUE);
    *flags = executable->flags;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    LOCKED();
    EXPECT(is_executable(executable), INVALID_VALUE);
    TRY(capture_check_unsafe_call());
    resize_executable_memory(executable->device, executable->device->executable_bytes - executable->device_bytes);
    munmap(executable->host_memory, executable->host_bytes);
    graph_free(executable->graph);
    free(executable->host_calls);
    handle_free(executable);
    return CUDA_SUCCESS;
}

/* ---- Replay */

static bool is_sound(CUgraph graph)
{
    for (size_t i = 0; i < graph->members.count; i++) {
        CUgraphNode node = graph->members.nodes[i];
        if (node->type == CU_GRAPH_NODE_TYPE_GRAPH && !is_sound(node->child))
            return false;
        if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL && node->conditional.taken < node->conditional.count &&
            !is_sound(node->conditional.bodies[node->conditional.taken]))
            return false;
        for (size_t k = 0; !node->is_disabled && k < node->touched_count; k++)
            if (!space_is_mapped(node->touched[k]))
                return false;
    }
    return true;
}

static void check_addresses(CUgraphExec executable, CUstream stream)
{
    LOCKED();
    if (is_sound(executable->graph))
        executable->sound_at = unmappings;
    else
        timeline_schedule_fault(stream);
}

static void (*_Atomic launch_observer)(const ObservedLaunch *);

void cuStandInObserveLaunches(void (*observer)(const ObservedLaunch *))
{
    launch_observer = observer;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    TRY(stream_accept(&stream));
    EXPECT(is_executable(executable), INVALID_VALUE);
    if (stream->capture)
        return capture_refuse(stream);
    if (executable->has_memory_nodes)
        TRY(graph_memory_launch(executable->graph));
    timeline_submit(stream);
    if (executable->sound_at != unmappings)
        check_addresses(executable, stream);
    if (launch_observer)
        launch_observer(&(ObservedLaunch){count_nodes(executable->graph), stream->context->fault_at});
    for (size_t i = 0; i < executable->host_call_count; i++)
        run_host_function(stream, executable->host_calls[i].fn, executable->host_calls[i].userData);
    return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec executable, CUstream stream)
{
    TRY(stream_accept(&stream));
    EXPECT(is_executable(executable), INVALID_VALUE);
    return capture_refuse(stream);
}

/* ---- Updates */

static bool same_edges(CUgraphNode old, CUgraphNode new)
{
    bool same = old->after.count == new->after.count;
    for (size_t i = 0; same && i < old->after.count; i++)
        same = old->after.nodes[i]->index == new->after.nodes[i]->index;
    return same;
}

static CUgraphExecUpdateResultInfo compare(CUgraph old, CUgraph new)
{
    CUgraphExecUpdateResultInfo verdict = {.result = CU_GRAPH_EXEC_UPDATE_SUCCESS};
    if (old->members.count != new->members.count)
        verdict.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    for (size_t i = 0; !verdict.result && i < old->members.count; i++) {
        CUgraphNode before = old->members.nodes[i], after = new->members.nodes[i];
        if (!same_edges(before, after))
            verdict = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, after, NULL};
        else if (before->type != after->type)
            verdict = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, after, NULL};
        else if (before->type == CU_GRAPH_NODE_TYPE_GRAPH)
            verdict = compare(before->child, after->child);
    }
    return verdict;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo *verdict)
{
    LOCKED();
    EXPECT(is_executable(executable) && handle_is(graph, HANDLE_GRAPH) && verdict, INVALID_VALUE);
    *verdict = compare(executable->graph, graph);
    EXPECT(verdict->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, GRAPH_EXEC_UPDATE_FAILURE);
    for (size_t i = 0; i < graph->members.count; i++)
        node_replace_work(executable->graph->members.nodes[i], node_clone(graph->members.nodes[i]));
    graph_share_objects(executable->graph, graph);
    contents_changed(executable);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode *culprit, CUgraphExecUpdateResult *reason)
{
    CUgraphExecUpdateResultInfo verdict = {.result = CU_GRAPH_EXEC_UPDATE_ERROR};
    CUresult result = cuGraphExecUpdate_v2(executable, graph, &verdict);
    if (culprit)
        *culprit = verdict.errorNode;
    if (reason)
        *reason = verdict.result;
    return result;
}

static CUgraphNode find_at_any_depth(CUgraph graph, CUgraphNode original)
{
    CUgraphNode node = graph_find_clone(graph, original);
    CUgraph *inner;
    for (size_t i = 0; !node && i < graph->members.count; i++)
        for (size_t k = node_inner_graphs(graph->members.nodes[i], &inner); !node && k--;)
            node = find_at_any_depth(inner[k], original);
    return node;
}

static CUresult update_node(CUgraphExec executable, CUgraphNode original, CUgraphNode replacement)
{
    CUgraphNode node = is_executable(executable) ? find_at_any_depth(executable->graph, original) : NULL;
    if (!node) {
        node_free(replacement);
        return fail(CUDA_ERROR_INVALID_VALUE, "The node is not from the graph that was instantiated");
    }
    TRY(node_replace_work(node, replacement));
    contents_changed(executable);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec executable, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *launch)
{
    CUcontext context;
    CUgraphNode replacement;
    LOCKED();
    TRY(context_current(&context));
    TRY(kernel_node_new(&replacement, launch, context));
    return update_node(executable, node, replacement);
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS_v1 *launch)
{
    CUDA_KERNEL_NODE_PARAMS wide = widen_kernel_parameters(launch);
    return cuGraphExecKernelNodeSetParams_v2(executable, node, &wide);
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMCPY3D *copy,
                                        CUcontext context)
{
    LOCKED();
    return update_node(executable, node, copy_node_new(copy));
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec executable, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill,
                                        CUcontext context)
{
    LOCKED();
    return update_node(executable, node, fill_node_new(fill));
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraph child)
{
    LOCKED();
    EXPECT(handle_is(node, HANDLE_NODE) && node->type == CU_GRAPH_NODE_TYPE_GRAPH, INVALID_VALUE);
    EXPECT(handle_is(child, HANDLE_GRAPH) && !compare(node->child, child).result, INVALID_VALUE);
    return update_node(executable, node, child_node_new(child));
}

CUresult cuGraphExecNodeSetParams(CUgraphExec executable, CUgraphNode node, CUgraphNodeParams *work)
{
    CUgraphNode replacement;
    EXPECT(work && work->type != CU_GRAPH_NODE_TYPE_CONDITIONAL, INVALID_VALUE);
    if (work->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return cuGraphExecChildGraphNodeSetParams(executable, node, work->graph.graph);
    LOCKED();
    TRY(any_node_new(&replacement, work));
    return update_node(executable, node, replacement);
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode original, unsigned is_enabled)
{
    LOCKED();
    CUgraphNode node = is_executable(executable) ? find_at_any_depth(executable->graph, original) : NULL;
    EXPECT(node && node->type <= CU_GRAPH_NODE_TYPE_MEMSET, INVALID_VALUE);
    node->is_disabled = !is_enabled;
    contents_changed(executable);
    return CUDA_SUCCESS;
}
