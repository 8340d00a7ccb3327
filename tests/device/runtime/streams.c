/* Streams, events and capture. */
#include "runtime.h"

FORWARD(cudaStreamCreate, (cudaStream_t * stream), cuStreamCreate, stream, CU_STREAM_DEFAULT)
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags), cuStreamCreate, stream, flags)
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t * stream, unsigned flags, int priority), cuStreamCreateWithPriority,
        stream, flags, priority)
FORWARD(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy_v2, stream)
FORWARD(cudaStreamGetPriority, (cudaStream_t stream, int *priority), cuStreamGetPriority, stream, priority)
FORWARD(cudaStreamGetFlags, (cudaStream_t stream, unsigned *flags), cuStreamGetFlags, stream, flags)
FORWARD(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id), cuStreamGetId, stream, id)
FORWARD(cudaStreamQuery, (cudaStream_t stream), cuStreamQuery, stream)
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize, stream)
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags), cuStreamWaitEvent, stream, event,
        flags)
FORWARD(cudaStreamAddCallback, (cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags),
        cuStreamAddCallback, stream, (CUstreamCallback)(void *)callback, data, flags)
FORWARD(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data), cuLaunchHostFunc, stream,
        function, data)

FORWARD(cudaEventCreate, (cudaEvent_t * event), cuEventCreate, event, CU_EVENT_DEFAULT)
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags), cuEventCreate, event, flags)
FORWARD(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy_v2, event)
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), cuEventRecord, event, stream)
FORWARD(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags), cuEventRecordWithFlags,
        event, stream, flags)
FORWARD(cudaEventQuery, (cudaEvent_t event), cuEventQuery, event)
FORWARD(cudaEventSynchronize, (cudaEvent_t event), cuEventSynchronize, event)
FORWARD(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t end), cuEventElapsedTime_v2,
        milliseconds, start, end)

cudaError_t cudaThreadExchangeStreamCaptureMode(enum cudaStreamCaptureMode *mode)
{
    return ASK(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *)mode);
}

FORWARD(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode), cuStreamBeginCapture_v2, stream,
        (CUstreamCaptureMode)mode)
FORWARD(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), cuStreamEndCapture, stream, graph)
FORWARD(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status), cuStreamIsCapturing, stream,
        (CUstreamCaptureStatus *)status)
FORWARD(WITH_EDGES(cudaStreamGetCaptureInfo, _v3),
        (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
         const cudaGraphNode_t **after, const cudaGraphEdgeData **edges, size_t *count),
        cuStreamGetCaptureInfo_v3, stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph, after,
        (const CUgraphEdgeData **)edges, count)
FORWARD(WITH_EDGES(cudaStreamUpdateCaptureDependencies, _v2),
        (cudaStream_t stream, cudaGraphNode_t *after, const cudaGraphEdgeData *edges, size_t count, unsigned flags),
        cuStreamUpdateCaptureDependencies_v2, stream, after, (const CUgraphEdgeData *)edges, count, flags)
