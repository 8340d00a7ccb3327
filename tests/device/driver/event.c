#include "stream.h"

static CUresult check_event(CUevent event)
{
    TRY(driver_ready());
    EXPECT(handle_is(event, HANDLE_EVENT), INVALID_HANDLE);
    return event->context->sticky_error;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    CUcontext context;
    LOCKED();
    TRY(context_current(&context));
    *event = handle_new(HANDLE_EVENT, sizeof **event);
    (*event)->context = context;
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    LOCKED();
    TRY(check_event(event));
    nodes_clear(&event->tail);
    waits_clear(&event->waits);
    handle_free(event);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    return cuEventDestroy_v2(event);
}

static CUresult capture_external(CUstream stream, CUgraphNodeType type, CUevent event)
{
    EXPECT(stream->capture, ILLEGAL_STATE);
    CUgraphNode node = node_new(type);
    node->event = event;
    return capture_add(stream, node);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    LOCKED();
    TRY(check_event(event));
    TRY(stream_accept(&stream));
    if (flags & CU_EVENT_RECORD_EXTERNAL)
        TRY(capture_external(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event));
    else if (stream->capture) {
        capture_record_event(stream, event);
        return CUDA_SUCCESS;
    }
    event->recorded = true;
    event->capture_id = 0;
    event->finish = stream->busy_until;
    waits_clear(&event->waits);
    waits_merge(&event->waits, &stream->waits);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    LOCKED();
    TRY(check_event(event));
    TRY(stream_accept(&stream));
    if (flags & CU_EVENT_WAIT_EXTERNAL)
        return capture_external(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event);
    if (stream->capture || event->capture_id)
        return capture_wait_event(stream, event);
    stream_delay(stream, event->finish);
    waits_merge(&stream->waits, &event->waits);
    return CUDA_SUCCESS;
}

static CUresult check_host_wait(CUevent event)
{
    TRY(check_event(event));
    TRY(capture_check_event_wait(event));
    return capture_check_unsafe_call();
}

CUresult cuEventQuery(CUevent event)
{
    LOCKED();
    TRY(check_host_wait(event));
    TRY(timeline_poll(event->context, event->finish));
    return waits_are_over(&event->waits) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event)
{
    if (!check_event(event) && !event->capture_id)
        waits_sit_out(&event->waits);
    LOCKED();
    TRY(check_host_wait(event));
    return timeline_wait(event->context, event->finish);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    LOCKED();
    TRY(check_event(start));
    TRY(check_event(end));
    TRY(capture_check_event_wait(start));
    TRY(capture_check_event_wait(end));
    EXPECT(start->recorded && end->recorded, INVALID_HANDLE);
    EXPECT(!((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING), INVALID_HANDLE);
    TRY(timeline_poll(end->context, start->finish > end->finish ? start->finish : end->finish));
    /* Constant, so that an autotuner makes the same choice in every run. */
    *milliseconds = 1;
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    return cuEventElapsedTime_v2(milliseconds, start, end);
}
