/* The rules of stream capture, and the error that breaking each one gives. */
#include "conformance.h"

#include <pthread.h>

/* Prints the call's result, and what ending the capture on `stream` then gives. */
static void conclude(const char *name, CUresult result, CUstream stream)
{
    CUstreamCaptureStatus status = 9;
    CUgraph graph = NULL;
    cuStreamIsCapturing(stream, &status);
    CUresult end = cuStreamEndCapture(stream, &graph);
    printf("capture.%s: %s, status %d, end %s, %s\n", name, result_name(result), status, result_name(end),
           graph ? "graph" : "no graph");
}

static CUevent recorded_on(CUstream stream)
{
    CUevent event = new_event();
    REQUIRE(cuEventRecord(event, stream));
    return event;
}

static CUstream new_stream(unsigned flags)
{
    CUstream stream;
    REQUIRE(cuStreamCreate(&stream, flags));
    return stream;
}

static CUstream fork_from(CUstream origin)
{
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    REQUIRE(cuStreamWaitEvent(side, recorded_on(origin), 0));
    return side;
}

static CUresult store_on(CUstream stream)
{
    return launch_store(fixture.store, stream, fixture.buffer);
}

static CUresult rejoin(CUstream origin)
{
    CUstream side = fork_from(origin);
    REQUIRE(store_on(side));
    return cuStreamWaitEvent(origin, recorded_on(side), 0);
}

static CUresult merge(CUstream stream)
{
    CUgraph graph;
    REQUIRE(cuStreamBeginCapture(fixture.side, CU_STREAM_CAPTURE_MODE_RELAXED));
    REQUIRE(store_on(fixture.side));
    CUresult result = cuStreamWaitEvent(stream, recorded_on(fixture.side), 0);
    show("capture.merge.end_of_other", cuStreamEndCapture(fixture.side, &graph));
    return result;
}

static void *end_elsewhere(void *stream)
{
    CUgraph graph;
    REQUIRE(cuCtxSetCurrent(fixture.context));
    return (void *)cuStreamEndCapture(stream, &graph);
}

static CUresult end_in_other_thread(CUstream stream)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, end_elsewhere, stream);
    pthread_join(thread, &result);
    return (CUresult)(size_t)result;
}

/* Makes `call` during a capture of one kernel on a new `stream`. */
#define DURING(name, stream_flags, mode, call) \
    do { \
        CUstream stream = new_stream(stream_flags); \
        REQUIRE(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_##mode)); \
        REQUIRE(store_on(stream)); \
        conclude(name, call, stream); \
    } while (0)
#define RELAXED(name, call) DURING(name, CU_STREAM_NON_BLOCKING, RELAXED, call)
#define BLOCKING(name, call) DURING(name, CU_STREAM_DEFAULT, RELAXED, call)

static void observe_waiting(void)
{
    RELAXED("synchronize_stream", cuStreamSynchronize(stream));
    RELAXED("query_stream", cuStreamQuery(stream));
    RELAXED("synchronize_context", cuCtxSynchronize());
    RELAXED("query_event", cuEventQuery(recorded_on(stream)));
    RELAXED("synchronize_event", cuEventSynchronize(recorded_on(stream)));
    RELAXED("launch_after_error", (cuStreamSynchronize(stream), store_on(stream)));
    RELAXED("record_after_error", (cuStreamSynchronize(stream), cuEventRecord(new_event(), stream)));
    RELAXED("synchronize_after_error", (cuStreamSynchronize(stream), cuStreamSynchronize(stream)));
}

static void observe_joins(void)
{
    CUgraph graph;
    CUevent outside = recorded_on(fixture.side);
    RELAXED("joined", rejoin(stream));
    RELAXED("unjoined", store_on(fork_from(stream)));
    RELAXED("unjoined_without_work", (fork_from(stream), CUDA_SUCCESS));
    RELAXED("unmatched", cuStreamEndCapture(fork_from(stream), &graph));
    RELAXED("merge", merge(stream));
    RELAXED("wait_for_outside_event", cuStreamWaitEvent(stream, outside, 0));
    RELAXED("wait_for_external_event", cuStreamWaitEvent(stream, outside, CU_EVENT_WAIT_EXTERNAL));
    RELAXED("wait_for_unrecorded_event", cuStreamWaitEvent(stream, new_event(), 0));
}

static void observe_legacy_stream(void)
{
    CUstreamCaptureStatus status;
    RELAXED("legacy_launch_beside_non_blocking", store_on(NULL));
    RELAXED("legacy_waits_for_captured_event", cuStreamWaitEvent(NULL, recorded_on(stream), 0));
    BLOCKING("legacy_launch_beside_blocking", store_on(NULL));
    BLOCKING("legacy_copy_beside_blocking", cuMemcpyDtoH(fixture.pinned, fixture.buffer, 4));
    BLOCKING("legacy_synchronize_beside_blocking", cuStreamSynchronize(NULL));
    BLOCKING("legacy_status_beside_blocking", cuStreamIsCapturing(NULL, &status));
    show("capture.begin_on_legacy", cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_RELAXED));
    conclude("begin_on_per_thread", cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED),
             CU_STREAM_PER_THREAD);
}

void observe_capture_rules(void)
{
    CUgraphExec executable;
    REQUIRE(cuGraphInstantiate(&executable, capture_stores(fixture.store, fixture.buffer, 1), 0));
    conclude("never_begun", CUDA_SUCCESS, fixture.stream);
    observe_waiting();
    observe_joins();
    observe_legacy_stream();
    RELAXED("begin_twice", cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    RELAXED("launch_graph", cuGraphLaunch(executable, stream));
    RELAXED("end_in_other_thread.relaxed", end_in_other_thread(stream));

    begin_capture();
    CUevent captured = recorded_on(fixture.stream);
    end_capture();
    show("capture.ended.query_event", cuEventQuery(captured));
    show("capture.ended.wait_for_event", cuStreamWaitEvent(fixture.side, captured, 0));
    DURING("end_in_other_thread.global", CU_STREAM_NON_BLOCKING, GLOBAL, end_in_other_thread(stream));
}
