/* The work that each kind of node holds. */
#include "graph.h"
#include "kernel.h"
#include "memory.h"

CUgraphNode node_new(CUgraphNodeType type)
{
    static uint64_t nodes_made;
    CUgraphNode node = handle_new(HANDLE_NODE, sizeof *node);
    node->type = type;
    node->id = ++nodes_made;
    return node;
}

/* A word that points at no memory now is taken for a number, and can never fault. */
static void touch(CUgraphNode node, CUdeviceptr address)
{
    if (space_find(address))
        APPEND(node->touched, node->touched_count, address);
}

static void **make_extra(KernelNode *kernel)
{
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &kernel->size, CU_LAUNCH_PARAM_BUFFER_POINTER, kernel->arguments,
                     CU_LAUNCH_PARAM_END};
    return duplicate(extra, sizeof extra);
}

static void keep_separate_arguments(KernelNode *kernel, const KernelCode *code, void **arguments)
{
    kernel->size = kernel_argument_size(code);
    kernel->arguments = zeroed(kernel->size);
    kernel->parameter_count = code->parameter_count;
    kernel->launch.kernelParams = zeroed(code->parameter_count * sizeof(void *));
    for (size_t i = 0; i < code->parameter_count; i++)
        kernel->launch.kernelParams[i] =
            memcpy(kernel->arguments + code->parameters[i].offset, arguments[i], code->parameters[i].size);
}

CUresult kernel_node_new(CUgraphNode *result, const CUDA_KERNEL_NODE_PARAMS *launch, CUcontext context)
{
    CUfunction handle = launch->func ? launch->func : (CUfunction)launch->kern;
    const void *buffer = NULL;
    size_t size = 0;
    EXPECT(is_launchable(handle), INVALID_HANDLE);
    KernelCode *code = handle->code;
    EXPECT(!(launch->kernelParams && launch->extra), INVALID_VALUE);
    EXPECT(launch->kernelParams || launch->extra || !code->parameter_count, INVALID_VALUE);
    if (launch->extra)
        TRY(launch_unpack_extra(launch->extra, &buffer, &size));
    EXPECT(size <= kernel_argument_size(code), INVALID_VALUE);

    CUgraphNode node = *result = node_new(CU_GRAPH_NODE_TYPE_KERNEL);
    KernelNode *kernel = &node->kernel;
    kernel->launch = *launch;
    kernel->launch.func = kernel_function(code);
    kernel->launch.kern = code->kernel;
    kernel->launch.ctx = context;
    if (launch->extra) {
        kernel->size = size;
        kernel->arguments = duplicate(buffer, size);
        kernel->launch.extra = make_extra(kernel);
    } else {
        keep_separate_arguments(kernel, code, launch->kernelParams);
    }
    for (size_t i = 0; i < code->pointer_count; i++) {
        CUdeviceptr word = 0;
        if (code->pointer_offsets[i] + sizeof word <= kernel->size)
            memcpy(&word, kernel->arguments + code->pointer_offsets[i], sizeof word);
        touch(node, word);
    }
    for (size_t i = 0; i < code->certain_count; i++) {
        CUdeviceptr word;
        if (code->certain_offsets[i] + sizeof word > kernel->size)
            continue;
        memcpy(&word, kernel->arguments + code->certain_offsets[i], sizeof word);
        if (is_in_null_page(word))
            APPEND(node->touched, node->touched_count, word);
    }
    return CUDA_SUCCESS;
}

CUgraphNode copy_node_new(const CUDA_MEMCPY3D *copy)
{
    CUgraphNode node = node_new(CU_GRAPH_NODE_TYPE_MEMCPY);
    node->copy = *copy;
    touch(node, COPY_ADDRESS(copy, src));
    touch(node, COPY_ADDRESS(copy, dst));
    return node;
}

CUgraphNode fill_node_new(const CUDA_MEMSET_NODE_PARAMS *fill)
{
    CUgraphNode node = node_new(CU_GRAPH_NODE_TYPE_MEMSET);
    node->fill = *fill;
    touch(node, fill->dst);
    return node;
}

CUgraphNode host_node_new(const CUDA_HOST_NODE_PARAMS *host)
{
    CUgraphNode node = node_new(CU_GRAPH_NODE_TYPE_HOST);
    node->host = *host;
    return node;
}

CUgraphNode child_node_new(CUgraph child)
{
    CUgraphNode node = node_new(CU_GRAPH_NODE_TYPE_GRAPH);
    node->child = graph_clone(child);
    return node;
}

CUresult cuGraphConditionalHandleCreate(CUgraphConditionalHandle *handle, CUgraph graph, CUcontext context,
                                        unsigned default_value, unsigned flags)
{
    EXPECT(handle && handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    *handle = 1 + (cuuint64_t)(flags & CU_GRAPH_COND_ASSIGN_DEFAULT ? default_value : 0);
    return CUDA_SUCCESS;
}

static CUresult conditional_node_new(CUgraphNode *node, CUDA_CONDITIONAL_NODE_PARAMS *work)
{
    bool is_switch = work->type == CU_GRAPH_COND_TYPE_SWITCH;
    unsigned most = is_switch ? ~0u : work->type == CU_GRAPH_COND_TYPE_IF ? 2 : 1, value = work->handle - 1;
    EXPECT(work->handle && work->size && work->size <= most, INVALID_VALUE);
    *node = node_new(CU_GRAPH_NODE_TYPE_CONDITIONAL);
    work->phGraph_out = zeroed(work->size * sizeof(CUgraph));
    for (unsigned i = 0; i < work->size; i++)
        work->phGraph_out[i] = graph_new();
    (*node)->conditional = (ConditionalNode){work->phGraph_out, work->size, is_switch ? value : !value};
    return CUDA_SUCCESS;
}

CUresult any_node_new(CUgraphNode *node, CUgraphNodeParams *work)
{
    CUcontext context;
    CUDA_KERNEL_NODE_PARAMS launch;
    CUDA_MEMSET_NODE_PARAMS fill;
    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        TRY(context_current(&context));
        return kernel_node_new(node, memcpy(&launch, &work->kernel, sizeof launch), context);
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
        return conditional_node_new(node, &work->conditional);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        *node = copy_node_new(&work->memcpy.copyParams);
        break;
    case CU_GRAPH_NODE_TYPE_MEMSET:
        *node = fill_node_new(memcpy(&fill, &work->memset, sizeof fill));
        break;
    case CU_GRAPH_NODE_TYPE_HOST:
        *node = host_node_new(&(CUDA_HOST_NODE_PARAMS){work->host.fn, work->host.userData});
        break;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        EXPECT(handle_is(work->graph.graph, HANDLE_GRAPH), INVALID_VALUE);
        EXPECT(!graph_has_conditional(work->graph.graph), NOT_SUPPORTED);
        *node = child_node_new(work->graph.graph);
        break;
    case CU_GRAPH_NODE_TYPE_EMPTY:
        *node = node_new(work->type);
        break;
    default:
        unmodelled("CUgraphNodeParams for events, semaphores and batches");
    }
    return CUDA_SUCCESS;
}

size_t node_inner_graphs(CUgraphNode node, CUgraph **graphs)
{
    bool is_conditional = node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL;
    *graphs = is_conditional ? node->conditional.bodies : &node->child;
    return is_conditional ? node->conditional.count : node->type == CU_GRAPH_NODE_TYPE_GRAPH;
}

bool graph_has_conditional(CUgraph graph)
{
    for (size_t i = 0; i < graph->members.count; i++)
        if (graph->members.nodes[i]->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
            return true;
    return false;
}

static void clone_arguments(KernelNode *clone, const KernelNode *original)
{
    clone->arguments = duplicate(original->arguments, original->size);
    if (original->launch.extra) {
        clone->launch.extra = make_extra(clone);
        return;
    }
    clone->launch.kernelParams = zeroed(original->parameter_count * sizeof(void *));
    for (size_t i = 0; i < original->parameter_count; i++)
        clone->launch.kernelParams[i] =
            clone->arguments + ((char *)original->launch.kernelParams[i] - original->arguments);
}

static void copy_work(CUgraphNode to, CUgraphNode from)
{
    struct CUgraphNode_st place = *to;
    *to = *from;
    to->graph = place.graph;
    to->index = place.index;
    to->id = place.id;
    to->original_id = place.original_id;
    to->after = place.after;
    to->is_disabled = place.is_disabled;
    to->touched = duplicate(from->touched, from->touched_count * sizeof *from->touched);
    if (to->type == CU_GRAPH_NODE_TYPE_KERNEL)
        clone_arguments(&to->kernel, &from->kernel);
    else if (to->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        to->conditional.bodies = duplicate(from->conditional.bodies, from->conditional.count * sizeof(CUgraph));
    else if (to->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        graph_memory_hold(to->allocation.dptr);
    else if (to->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        graph_memory_hold(to->freed_address);
    CUgraph *inner;
    for (size_t i = node_inner_graphs(to, &inner); i--;)
        inner[i] = graph_clone(inner[i]);
}

static void free_work(CUgraphNode node)
{
    CUgraph *inner;
    for (size_t i = node_inner_graphs(node, &inner); i--;)
        graph_free(inner[i]);
    free(node->touched);
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL) {
        free(node->kernel.arguments);
        free(node->kernel.launch.kernelParams);
        free(node->kernel.launch.extra);
    } else if (node->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
        free(node->conditional.bodies);
    } else if (node->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        graph_memory_drop(node->allocation.dptr);
    } else if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        graph_memory_drop(node->freed_address);
    }
}

CUgraphNode node_clone(CUgraphNode node)
{
    CUgraphNode clone = node_new(node->type);
    clone->original_id = node->id;
    copy_work(clone, node);
    return clone;
}

void node_free(CUgraphNode node)
{
    free_work(node);
    nodes_clear(&node->after);
    handle_free(node);
}

CUresult node_replace_work(CUgraphNode node, CUgraphNode replacement)
{
    bool same_type = handle_is(node, HANDLE_NODE) && node->type == replacement->type;
    if (same_type) {
        free_work(node);
        copy_work(node, replacement);
    }
    node_free(replacement);
    EXPECT(same_type, INVALID_VALUE);
    return CUDA_SUCCESS;
}
