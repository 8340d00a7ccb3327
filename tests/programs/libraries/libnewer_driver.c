/* What CUDA 13.5's header adds, and a form of cuLaunchKernel from the future, made of the calls of the driver beneath.
 * Preload it after the shim, under a name that begins with "libcuda.". */
#include <cuda.h>
#include <dlfcn.h>
#include <string.h>

#define QUOTED(name) #name
#define BENEATH(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, QUOTED(name)))

enum { FUTURE = 99000, PART_OF_DEVICE = 6 };

static CUgraph recaptured;

static CUresult future_launch(CUfunction function, CUstream stream, void **arguments, double scale, int a, int b, int c,
                              int on_stack)
{
    return scale == 0.5 && a + b + c + on_stack == 10
               ? BENEATH(cuLaunchKernel)(function, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL)
               : CUDA_ERROR_INVALID_VALUE;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter) */
CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status)
{
    if (version < FUTURE || strcmp(name, "cuLaunchKernel") != 0)
        return BENEATH(cuGetProcAddress)(name, function, version, flags, status);
    *function = (void *)future_launch;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddNode_v3(CUgraphNode *node, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges,
                           size_t count, CUgraphNodeParams *what)
{
    return BENEATH(cuGraphAddNode)(node, graph, after, edges, count, what);
}

/* The work is captured apart, and then put into the graph's one node, which is a kernel. */
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, CUstreamCaptureMode mode, CUgraph graph, void *on_difference,
                                       void *data)
{
    (void)on_difference, (void)data;
    recaptured = graph;
    return BENEATH(cuStreamBeginCapture)(stream, mode);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    CUresult result = BENEATH(cuStreamEndCapture)(stream, graph);
    CUgraphNode from, to;
    CUDA_KERNEL_NODE_PARAMS work;
    if (result || !recaptured)
        return result;
    result = BENEATH(cuGraphGetNodes)(*graph, &from, &(size_t){1}) ?: BENEATH(cuGraphGetNodes)(recaptured, &to, &(size_t){1})
             ?: BENEATH(cuGraphKernelNodeGetParams)(from, &work) ?: BENEATH(cuGraphKernelNodeSetParams)(to, &work);
    *graph = recaptured;
    recaptured = NULL;
    return result;
}

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, void *attributes, CUstream stream)
{
    (void)attributes;
    return BENEATH(cuMemcpyAsync)(to, from, bytes, stream);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t count,
                            CUmemcpyAttributes *options, size_t *firsts, size_t kinds, CUstream stream)
{
    CUresult result = CUDA_SUCCESS;
    (void)options, (void)firsts, (void)kinds;
    for (size_t i = 0; !result && i < count; i++)
        result = BENEATH(cuMemcpyAsync)(to[i], from[i], sizes[i], stream);
    return result;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags)
{
    CUmemAllocationProp whole = *properties;
    if ((int)whole.location.type == PART_OF_DEVICE)
        whole.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, whole.location.id & 0xff};
    return BENEATH(cuMemCreate)(handle, size, &whole, flags);
}

CUresult cuArrayCreate(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    *array = (CUarray)shape;
    return CUDA_SUCCESS;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-non-const-parameter) */
