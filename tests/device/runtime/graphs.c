/* Graphs and executables. */
#include "runtime.h"

FORWARD(cudaGraphCreate, (cudaGraph_t * graph, unsigned flags), cuGraphCreate, graph, flags)
FORWARD(cudaGraphClone, (cudaGraph_t * clone, cudaGraph_t graph), cuGraphClone, clone, graph)
FORWARD(cudaGraphDestroy, (cudaGraph_t graph), cuGraphDestroy, graph)
FORWARD(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count), cuGraphGetNodes, graph, nodes,
        count)
FORWARD(cudaGraphNodeGetType, (cudaGraphNode_t node, enum cudaGraphNodeType *type), cuGraphNodeGetType, node,
        (CUgraphNodeType *)type)
FORWARD(WITH_EDGES(cudaGraphNodeGetDependencies, _v2),
        (cudaGraphNode_t node, cudaGraphNode_t *after, cudaGraphEdgeData *edges, size_t *count),
        cuGraphNodeGetDependencies_v2, node, after, (CUgraphEdgeData *)edges, count)
FORWARD(cudaGraphAddChildGraphNode,
        (cudaGraphNode_t * node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count, cudaGraph_t child),
        cuGraphAddChildGraphNode, node, graph, after, count, child)

FORWARD(cudaGraphInstantiate, (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags, executable, graph, flags)
FORWARD(cudaGraphInstantiateWithFlags, (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags),
        cuGraphInstantiateWithFlags, executable, graph, flags)
FORWARD(cudaGraphInstantiateWithParams,
        (cudaGraphExec_t * executable, cudaGraph_t graph, cudaGraphInstantiateParams *parameters),
        cuGraphInstantiateWithParams, executable, graph, (CUDA_GRAPH_INSTANTIATE_PARAMS *)parameters)
FORWARD(cudaGraphExecUpdate, (cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *verdict),
        cuGraphExecUpdate_v2, executable, graph, (CUgraphExecUpdateResultInfo *)verdict)
FORWARD(cudaGraphUpload, (cudaGraphExec_t executable, cudaStream_t stream), cuGraphUpload, executable, stream)
FORWARD(cudaGraphLaunch, (cudaGraphExec_t executable, cudaStream_t stream), cuGraphLaunch, executable, stream)
FORWARD(cudaGraphExecDestroy, (cudaGraphExec_t executable), cuGraphExecDestroy, executable)

FORWARD(cudaUserObjectCreate,
        (cudaUserObject_t * object, void *pointer, cudaHostFn_t destroy, unsigned count, unsigned flags),
        cuUserObjectCreate, object, pointer, destroy, count, flags)
FORWARD(cudaUserObjectRetain, (cudaUserObject_t object, unsigned count), cuUserObjectRetain, object, count)
FORWARD(cudaUserObjectRelease, (cudaUserObject_t object, unsigned count), cuUserObjectRelease, object, count)
FORWARD(cudaGraphRetainUserObject, (cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags),
        cuGraphRetainUserObject, graph, object, count, flags)

static CUresult translate(CUDA_KERNEL_NODE_PARAMS *launch, const struct cudaKernelNodeParams *node)
{
    *launch = (CUDA_KERNEL_NODE_PARAMS){
        NULL, DIMENSIONS(node->gridDim, node->blockDim), node->sharedMemBytes, node->kernelParams, node->extra, NULL,
        NULL};
    return kernel_of(&launch->kern, node->func);
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *after, size_t count,
                                   const struct cudaKernelNodeParams *parameters)
{
    CUDA_KERNEL_NODE_PARAMS launch;
    TRY(remember(translate(&launch, parameters)));
    return ASK(cuGraphAddKernelNode_v2, node, graph, after, count, &launch);
}

cudaError_t cudaGraphExecKernelNodeSetParams(cudaGraphExec_t executable, cudaGraphNode_t node,
                                             const struct cudaKernelNodeParams *parameters)
{
    CUDA_KERNEL_NODE_PARAMS launch;
    TRY(remember(translate(&launch, parameters)));
    return ASK(cuGraphExecKernelNodeSetParams_v2, executable, node, &launch);
}
