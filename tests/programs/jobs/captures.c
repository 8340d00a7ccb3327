/* usage: captures SCENARIO...
 * Each way to break a capture, and its twin SCENARIO_fixed. A comment with the scenario's name tags the faulty line.
 * Like many programs, the faulty ones ignore the error where it arises; they tell what later calls then give. */
#include "fixture.h"

#include <pthread.h>

enum { REPLAYS = 20 };

static CUstream new_stream(unsigned flags)
{
    CUstream stream;
    REQUIRE(cuStreamCreate(&stream, flags));
    return stream;
}

static CUevent recorded_on(CUstream stream)
{
    CUevent event;
    REQUIRE(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    REQUIRE(cuEventRecord(event, stream));
    return event;
}

static void store(CUstream stream)
{
    launch_store(stream, fixture.buffer);
}

static void begin_with_store(CUstreamCaptureMode mode)
{
    REQUIRE(cuStreamBeginCapture(fixture.stream, mode));
    store(fixture.stream);
}

static void begin(void)
{
    begin_with_store(CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static CUstream fork_with_store(void)
{
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    REQUIRE(cuStreamWaitEvent(side, recorded_on(fixture.stream), 0));
    store(side);
    return side;
}

static void join(CUstream side)
{
    REQUIRE(cuStreamWaitEvent(fixture.stream, recorded_on(side), 0));
}

static void in_other_thread(void *(*work)(void *), void *argument)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, work, argument));
    REQUIRE(pthread_join(thread, NULL));
}

static void carry_on_regardless(void)
{
    CUgraph graph;
    struct store_arguments arguments = {.target = fixture.buffer};
    tell("launch", cuLaunchKernel(fixture.store, 1, 1, 1, 1, 1, 1, 0, fixture.stream, PARAMETERS_OF(arguments), NULL));
    tell("end", cuStreamEndCapture(fixture.stream, &graph));
}

static void replay(CUgraph graph)
{
    CUgraphExec executable = instantiate(graph);
    for (int i = 0; i < REPLAYS; i++)
        REQUIRE(cuGraphLaunch(executable, fixture.stream));
    REQUIRE(cuStreamSynchronize(fixture.stream));
}

static void end_and_replay(void)
{
    store(fixture.stream);
    replay(end_capture());
}

static void synchronize_stream(void)
{
    begin();
    cuStreamSynchronize(fixture.stream); /* @synchronize_stream */
    carry_on_regardless();
}

static void synchronize_stream_fixed(void)
{
    REQUIRE(cuStreamSynchronize(fixture.stream));
    begin();
    end_and_replay();
}

static void synchronize_context(void)
{
    begin();
    cuCtxSynchronize(); /* @synchronize_context */
    carry_on_regardless();
}

static void synchronize_context_fixed(void)
{
    REQUIRE(cuCtxSynchronize());
    begin();
    end_and_replay();
}

static void unsafe_call(void)
{
    CUdeviceptr workspace;
    begin();
    cuMemAlloc(&workspace, MIB); /* @unsafe_call */
    carry_on_regardless();
}

static void unsafe_call_fixed(void)
{
    CUdeviceptr workspace;
    REQUIRE(cuMemAlloc(&workspace, MIB));
    begin();
    launch_store(fixture.stream, workspace);
    end_and_replay();
}

static void *pin_memory(void *result)
{
    void *batch;
    REQUIRE(cuCtxSetCurrent(fixture.context));
    *(CUresult *)result = cuMemHostAlloc(&batch, MIB, 0); /* @other_thread */
    return NULL;
}

static void other_thread(void)
{
    CUresult ignored;
    begin();
    in_other_thread(pin_memory, &ignored);
    carry_on_regardless();
}

static void other_thread_fixed(void)
{
    CUresult pinning = CUDA_ERROR_UNKNOWN;
    begin_with_store(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    in_other_thread(pin_memory, &pinning);
    REQUIRE(pinning);
    end_and_replay();
}

static void unjoined(void)
{
    CUstream side = new_stream(CU_STREAM_NON_BLOCKING);
    begin();
    cuStreamWaitEvent(side, recorded_on(fixture.stream), 0); /* @unjoined */
    store(side);
    carry_on_regardless();
}

static void unjoined_fixed(void)
{
    begin();
    join(fork_with_store());
    end_and_replay();
}

static CUevent outside_work(void)
{
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    store(other);
    return recorded_on(other);
}

static void outside_event(void)
{
    CUevent ready = outside_work();
    begin();
    cuStreamWaitEvent(fixture.stream, ready, 0); /* @outside_event */
    carry_on_regardless();
}

static void outside_event_fixed(void)
{
    REQUIRE(cuStreamWaitEvent(fixture.stream, outside_work(), 0));
    begin();
    end_and_replay();
}

static void legacy_stream(void)
{
    fixture.stream = new_stream(CU_STREAM_DEFAULT);
    begin();
    cuMemsetD32Async(fixture.buffer, 0, 1, CU_STREAM_LEGACY); /* @legacy_stream */
    carry_on_regardless();
}

static void legacy_stream_fixed(void)
{
    fixture.stream = new_stream(CU_STREAM_DEFAULT);
    begin();
    REQUIRE(cuMemsetD32Async(fixture.buffer, 0, 1, fixture.stream));
    end_and_replay();
}

static void begin_on_legacy(void)
{
    fixture.stream = CU_STREAM_LEGACY;
    cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL); /* @begin_on_legacy */
    carry_on_regardless();
}

static void begin_on_legacy_fixed(void)
{
    fixture.stream = CU_STREAM_PER_THREAD;
    begin();
    end_and_replay();
}

static void captured_event(void)
{
    begin();
    cuEventQuery(recorded_on(fixture.stream)); /* @captured_event */
    carry_on_regardless();
}

static void captured_event_fixed(void)
{
    begin();
    end_and_replay();
    REQUIRE(cuEventSynchronize(recorded_on(fixture.stream)));
}

static void *end_elsewhere(void *graph)
{
    REQUIRE(cuCtxSetCurrent(fixture.context));
    tell("end", cuStreamEndCapture(fixture.stream, graph)); /* @wrong_thread */
    return NULL;
}

static void wrong_thread(void)
{
    CUgraph graph;
    begin();
    in_other_thread(end_elsewhere, &graph);
}

static void wrong_thread_fixed(void)
{
    CUgraph graph = NULL;
    begin_with_store(CU_STREAM_CAPTURE_MODE_RELAXED);
    in_other_thread(end_elsewhere, &graph);
    replay(graph);
}

static void unmatched(void)
{
    CUgraph graph;
    begin();
    cuStreamEndCapture(fork_with_store(), &graph); /* @unmatched */
    carry_on_regardless();
}

static void unmatched_fixed(void)
{
    unjoined_fixed();
}

static void merge(void)
{
    CUgraph graph;
    CUstream other = new_stream(CU_STREAM_NON_BLOCKING);
    begin();
    REQUIRE(cuStreamBeginCapture(other, CU_STREAM_CAPTURE_MODE_GLOBAL));
    store(other);
    cuStreamWaitEvent(fixture.stream, recorded_on(other), 0); /* @merge */
    carry_on_regardless();
    tell("end_of_other", cuStreamEndCapture(other, &graph));
}

/* The second stream joins the first one's capture, and begins none of its own. */
static void merge_fixed(void)
{
    unjoined_fixed();
}

static void never_ended(void)
{
    cuStreamBeginCapture(fixture.stream, CU_STREAM_CAPTURE_MODE_GLOBAL); /* @never_ended */
    store(fixture.stream);
}

static void never_ended_fixed(void)
{
    begin();
    end_and_replay();
}

#define TWINS(name) SCENARIO(name), SCENARIO(name##_fixed)

int main(int count, char **arguments)
{
    static const struct scenario scenarios[] = {
        TWINS(synchronize_stream), TWINS(synchronize_context), TWINS(unsafe_call),   TWINS(other_thread),
        TWINS(unjoined),           TWINS(outside_event),       TWINS(legacy_stream), TWINS(begin_on_legacy),
        TWINS(captured_event),     TWINS(wrong_thread),        TWINS(unmatched),     TWINS(merge),
        TWINS(never_ended),
    };
    (void)count;
    set_up();
    return run_scenarios(arguments, scenarios, COUNT_OF(scenarios));
}
