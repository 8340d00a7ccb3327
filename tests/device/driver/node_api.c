/* Building a graph node by node, and reading nodes back. */
#include "graph.h"
#include "memory.h"

static CUresult add(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count, CUgraphNode node)
{
    CUresult result = handle ? graph_check_members(graph, after, count) : CUDA_ERROR_INVALID_VALUE;
    if (result) {
        node_free(node);
        return result;
    }
    graph_insert(graph, node, after, count);
    *handle = node;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                                 const CUDA_KERNEL_NODE_PARAMS *launch)
{
    CUcontext context;
    CUgraphNode node;
    LOCKED();
    TRY(context_current(&context));
    TRY(kernel_node_new(&node, launch, context));
    return add(handle, graph, after, count, node);
}

CUresult cuGraphAddKernelNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS_v1 *launch)
{
    CUDA_KERNEL_NODE_PARAMS wide = widen_kernel_parameters(launch);
    return cuGraphAddKernelNode_v2(handle, graph, after, count, &wide);
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                              const CUDA_MEMCPY3D *copy, CUcontext context)
{
    LOCKED();
    return add(handle, graph, after, count, copy_node_new(copy));
}

CUresult cuGraphAddMemsetNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                              const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context)
{
    LOCKED();
    return add(handle, graph, after, count, fill_node_new(fill));
}

CUresult cuGraphAddHostNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                            const CUDA_HOST_NODE_PARAMS *host)
{
    LOCKED();
    return add(handle, graph, after, count, host_node_new(host));
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                                  CUgraph child)
{
    return cuGraphAddNode(handle, graph, after, count,
                          &(CUgraphNodeParams){CU_GRAPH_NODE_TYPE_GRAPH, .graph = {.graph = child}});
}

CUresult cuGraphAddEmptyNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count)
{
    LOCKED();
    return add(handle, graph, after, count, node_new(CU_GRAPH_NODE_TYPE_EMPTY));
}

CUresult cuGraphAddMemAllocNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                                CUDA_MEM_ALLOC_NODE_PARAMS *allocation)
{
    Device *device;
    CUgraphNode node;
    LOCKED();
    EXPECT(allocation && allocation->poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE, INVALID_VALUE);
    TRY(device_find(&device, allocation->poolProps.location.id));
    TRY(allocation_node_new(&node, allocation->bytesize, device));
    allocation->dptr = node->allocation.dptr;
    return add(handle, graph, after, count, node);
}

CUresult cuGraphAddMemFreeNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                               CUdeviceptr address)
{
    CUgraphNode node;
    LOCKED();
    TRY(free_node_new(&node, address));
    return add(handle, graph, after, count, node);
}

CUresult cuGraphAddNode(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, size_t count,
                        CUgraphNodeParams *node)
{
    EXPECT(node, INVALID_VALUE);
    if (node->type == CU_GRAPH_NODE_TYPE_MEM_FREE)
        return cuGraphAddMemFreeNode(handle, graph, after, count, node->free.dptr);
    if (node->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        CUgraphNode added;
        LOCKED();
        TRY(any_node_new(&added, node));
        return add(handle, graph, after, count, added);
    }
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {.poolProps = node->alloc.poolProps, .bytesize = node->alloc.bytesize};
    TRY(cuGraphAddMemAllocNode(handle, graph, after, count, &allocation));
    node->alloc.dptr = allocation.dptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v2(CUgraphNode *handle, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
                           size_t count, CUgraphNodeParams *node)
{
    return cuGraphAddNode(handle, graph, after, count, node);
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    LOCKED();
    EXPECT(type && handle_is(node, HANDLE_NODE), INVALID_VALUE);
    *type = node->type;
    return CUDA_SUCCESS;
}

/* Copies sizeof(Type), which also serves the first version of the kernel parameters: it is a prefix of the second. */
#define NODE_GETTER(function, node_type, Type, field) \
    CUresult function(CUgraphNode node, Type *value) \
    { \
        LOCKED(); \
        EXPECT(value &&handle_is(node, HANDLE_NODE) && node->type == CU_GRAPH_NODE_TYPE_##node_type, INVALID_VALUE); \
        memcpy(value, &node->field, sizeof *value); \
        return CUDA_SUCCESS; \
    }
NODE_GETTER(cuGraphKernelNodeGetParams, KERNEL, CUDA_KERNEL_NODE_PARAMS_v1, kernel.launch)
NODE_GETTER(cuGraphKernelNodeGetParams_v2, KERNEL, CUDA_KERNEL_NODE_PARAMS, kernel.launch)
NODE_GETTER(cuGraphMemcpyNodeGetParams, MEMCPY, CUDA_MEMCPY3D, copy)
NODE_GETTER(cuGraphMemsetNodeGetParams, MEMSET, CUDA_MEMSET_NODE_PARAMS, fill)
NODE_GETTER(cuGraphHostNodeGetParams, HOST, CUDA_HOST_NODE_PARAMS, host)
NODE_GETTER(cuGraphChildGraphNodeGetGraph, GRAPH, CUgraph, child)
NODE_GETTER(cuGraphEventRecordNodeGetEvent, EVENT_RECORD, CUevent, event)
NODE_GETTER(cuGraphEventWaitNodeGetEvent, WAIT_EVENT, CUevent, event)
NODE_GETTER(cuGraphMemAllocNodeGetParams, MEM_ALLOC, CUDA_MEM_ALLOC_NODE_PARAMS, allocation)
NODE_GETTER(cuGraphMemFreeNodeGetParams, MEM_FREE, CUdeviceptr, freed_address)

CUresult cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch)
{
    CUcontext context;
    CUgraphNode replacement;
    LOCKED();
    TRY(context_current(&context));
    TRY(kernel_node_new(&replacement, launch, context));
    return node_replace_work(node, replacement);
}

CUresult cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *launch)
{
    CUDA_KERNEL_NODE_PARAMS wide = widen_kernel_parameters(launch);
    return cuGraphKernelNodeSetParams_v2(node, &wide);
}

CUresult cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D *copy)
{
    LOCKED();
    return node_replace_work(node, copy_node_new(copy));
}

CUresult cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    LOCKED();
    return node_replace_work(node, fill_node_new(fill));
}
