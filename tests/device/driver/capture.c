/* Stream capture: its life, the streams that join it, and the calls that break it. */
#include "stream.h"

struct Capture {
    Capture *next;
    cuuint64_t id;
    CUstreamCaptureMode mode;
    pthread_t thread;
    CUgraph graph;
    bool made_graph, invalidated;
    CUstream origin, *streams;
    size_t stream_count;
};

#define FOR_EACH(capture) for (Capture *capture = captures; capture; capture = capture->next)

static Capture *captures;
static __thread CUstreamCaptureMode thread_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

static CUresult invalidate(Capture *capture, CUresult error)
{
    const char *reason;
    cuGetErrorString(error, &reason);
    capture->invalidated = true;
    return fail(error, reason);
}

static bool is_blocking(CUstream stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

static void join(Capture *capture, CUstream stream)
{
    APPEND(capture->streams, capture->stream_count, stream);
    stream->capture = capture;
    stream->context->blocking_captures += is_blocking(stream);
}

static void leave(CUstream stream)
{
    stream->capture = NULL;
    stream->context->blocking_captures -= is_blocking(stream);
    nodes_clear(&stream->tail);
}

static Capture *capture_of_event(CUevent event)
{
    FOR_EACH(capture)
        if (capture->id == event->capture_id)
            return capture;
    return NULL;
}

bool capture_owns(CUgraph graph)
{
    FOR_EACH(capture)
        if (capture->graph == graph)
            return true;
    return false;
}

/* ---- Calls that break a capture */

CUresult capture_check_alive(CUstream stream)
{
    LOCKED();
    Capture *capture = stream->capture;
    return capture && capture->invalidated ? invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED) : CUDA_SUCCESS;
}

CUresult capture_refuse(CUstream stream)
{
    LOCKED();
    return stream->capture ? invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) : CUDA_SUCCESS;
}

static bool bars_this_thread(const Capture *capture)
{
    if (thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    return pthread_equal(capture->thread, pthread_self()) ||
           (thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult capture_check_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    FOR_EACH(capture)
        if (bars_this_thread(capture))
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

CUresult capture_check_context_wait(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    FOR_EACH(capture)
        if (capture->origin->context == context)
            result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

CUresult capture_check_legacy_use(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    LOCKED();
    FOR_EACH(capture)
        for (size_t i = 0; i < capture->stream_count; i++)
            if (capture->streams[i]->context == context && is_blocking(capture->streams[i]))
                result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    return result;
}

CUresult capture_check_event_wait(CUevent event)
{
    if (!event->capture_id)
        return CUDA_SUCCESS;
    Capture *capture = capture_of_event(event);
    return capture ? invalidate(capture, CUDA_ERROR_CAPTURED_EVENT)
                   : fail(CUDA_ERROR_INVALID_VALUE, "The event was last recorded in a capture that has ended");
}

/* ---- Work in a capture */

CUresult capture_add(CUstream stream, CUgraphNode node)
{
    graph_insert(stream->capture->graph, node, stream->tail.nodes, stream->tail.count);
    nodes_clear(&stream->tail);
    nodes_add(&stream->tail, &node, 1);
    return CUDA_SUCCESS;
}

void capture_record_event(CUstream stream, CUevent event)
{
    event->capture_id = stream->capture->id;
    nodes_clear(&event->tail);
    nodes_add(&event->tail, stream->tail.nodes, stream->tail.count);
}

CUresult capture_wait_event(CUstream stream, CUevent event)
{
    Capture *source = capture_of_event(event);
    if (!event->capture_id)
        return event->recorded ? invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION) : CUDA_SUCCESS;
    if (!source)
        return capture_check_event_wait(event);
    if (stream == stream->context->legacy_stream)
        return invalidate(source, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != source) {
        source->invalidated = true;
        return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
    }
    if (!stream->capture)
        join(source, stream);
    nodes_add(&stream->tail, event->tail.nodes, event->tail.count);
    return CUDA_SUCCESS;
}

/* ---- Beginning and ending */

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    EXPECT(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
    CUstreamCaptureMode previous = thread_mode;
    thread_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}

static CUresult begin(CUstream stream, CUgraph graph, const CUgraphNode *after, size_t count, CUstreamCaptureMode mode)
{
    static cuuint64_t captures_begun;
    TRY(stream_resolve(&stream));
    EXPECT(mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
    EXPECT(stream != stream->context->legacy_stream, STREAM_CAPTURE_UNSUPPORTED);
    EXPECT(!stream->capture, ILLEGAL_STATE);
    Capture capture = {.next = captures,
                       .id = ++captures_begun,
                       .mode = mode,
                       .thread = pthread_self(),
                       .graph = graph ? graph : graph_new(),
                       .made_graph = !graph,
                       .origin = stream};
    captures = duplicate(&capture, sizeof capture);
    join(captures, stream);
    nodes_add(&stream->tail, after, count);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    LOCKED();
    return begin(stream, NULL, NULL, 0, mode);
}

CUresult cuStreamBeginCapture(CUstream stream)
{
    return cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode)
{
    LOCKED();
    TRY(graph_check_members(graph, after, count));
    return begin(stream, graph, after, count, mode);
}

static bool all_streams_rejoined(const Capture *capture)
{
    bool *reached = graph_ancestry(capture->graph, &capture->origin->tail), rejoined = true;
    for (size_t i = 0; i < capture->stream_count; i++)
        for (size_t k = 0; k < capture->streams[i]->tail.count; k++)
            rejoined &= reached[capture->streams[i]->tail.nodes[k]->index];
    free(reached);
    return rejoined;
}

static void finish(Capture *capture)
{
    Capture **link = &captures;
    while (*link != capture)
        link = &(*link)->next;
    *link = capture->next;
    for (size_t i = 0; i < capture->stream_count; i++)
        leave(capture->streams[i]);
    if (capture->invalidated && capture->made_graph)
        graph_free(capture->graph);
    free(capture->streams);
    free(capture);
}

void capture_forget_stream(CUstream stream)
{
    Capture *capture = stream->capture;
    if (!capture)
        return;
    if (stream == capture->origin) {
        capture->invalidated = true;
        finish(capture);
        return;
    }
    for (size_t i = 0; i < capture->stream_count; i++)
        if (capture->streams[i] == stream)
            capture->streams[i] = capture->streams[--capture->stream_count];
    leave(stream);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    LOCKED();
    if (graph)
        *graph = NULL;
    TRY(stream_resolve(&stream));
    Capture *capture = stream->capture;
    EXPECT(capture, ILLEGAL_STATE);
    if (stream != capture->origin)
        return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);

    CUresult result = CUDA_SUCCESS;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
        result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
    else if (capture->invalidated)
        result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    else if (!all_streams_rejoined(capture))
        result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
    else if (graph)
        *graph = capture->graph;
    finish(capture);
    return result;
}

/* ---- Asking about a capture, and steering it */

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **after, const CUgraphEdgeData **edges, size_t *count)
{
    static CUgraphEdgeData ordinary_edges[4096];
    LOCKED();
    TRY(stream_resolve(&stream));
    EXPECT(status, INVALID_VALUE);
    EXPECT(stream != stream->context->legacy_stream || !stream->context->blocking_captures, STREAM_CAPTURE_IMPLICIT);
    const Capture *capture = stream->capture;
    if (!capture || capture->invalidated) {
        *status = capture ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_NONE;
        return CUDA_SUCCESS;
    }
    EXPECT(!edges || stream->tail.count <= COUNT(ordinary_edges), NOT_SUPPORTED);
    *status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id)
        *id = capture->id;
    if (graph)
        *graph = capture->graph;
    if (after)
        *after = stream->tail.nodes;
    if (edges)
        *edges = ordinary_edges;
    if (count)
        *count = stream->tail.count;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                                   const CUgraphNode **after, size_t *count)
{
    return cuStreamGetCaptureInfo_v3(stream, status, id, graph, after, NULL, count);
}

CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    return cuStreamGetCaptureInfo_v3(stream, status, id, NULL, NULL, NULL, NULL);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    return cuStreamGetCaptureInfo_v3(stream, status, NULL, NULL, NULL, NULL, NULL);
}

CUresult cuStreamUpdateCaptureDependencies_v2(CUstream stream, CUgraphNode *after, const CUgraphEdgeData *edges,
                                              size_t count, unsigned flags)
{
    LOCKED();
    TRY(stream_accept(&stream));
    EXPECT(stream->capture, ILLEGAL_STATE);
    TRY(graph_check_members(stream->capture->graph, after, count));
    /* Built apart, because `after` may be the stream's own array, from cuStreamGetCaptureInfo. */
    NodeList tail = {0};
    if (flags != CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        nodes_add(&tail, stream->tail.nodes, stream->tail.count);
    nodes_add(&tail, after, count);
    nodes_clear(&stream->tail);
    stream->tail = tail;
    return CUDA_SUCCESS;
}

CUresult cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode *after, size_t count, unsigned flags)
{
    return cuStreamUpdateCaptureDependencies_v2(stream, after, NULL, count, flags);
}
