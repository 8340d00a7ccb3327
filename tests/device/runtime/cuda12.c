/* The forms without edge data, which CUDA 13 dropped. */
#include "runtime.h"

#if CUDART_VERSION < 13000
FORWARD(cudaGraphNodeGetDependencies, (cudaGraphNode_t node, cudaGraphNode_t *after, size_t *count),
        cuGraphNodeGetDependencies, node, after, count)
FORWARD(cudaStreamGetCaptureInfo_v2,
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
         const cudaGraphNode_t **after, size_t *count),
        cuStreamGetCaptureInfo_v2, stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph, after, count)
FORWARD(cudaStreamUpdateCaptureDependencies,
        (cudaStream_t stream, cudaGraphNode_t *after, size_t count, unsigned flags), cuStreamUpdateCaptureDependencies,
        stream, after, count, flags)
#endif
