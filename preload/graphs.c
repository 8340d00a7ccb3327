#include "graphs.h"

#include "containers.h"
#include "device_memory.h"
#include "eager.h"
#include "graph_contents.h"
#include "hint.h"
#include "pool_hint.h"
#include "process_info.h"
#include "recorder.h"
#include "stacks.h"
#include "writer.h"

#include <errno.h>
#include <stdlib.h>

unsigned open_captures;

static struct map capture_by_stream, thread_by_stream, capture_by_graph;
static struct map executables; /* handle to struct record_live_executable */
static THREAD_LOCAL char this_thread;

/* Every thread has a per-thread stream of its own, under the same handle. */
static uint64_t key_of(cu_handle stream)
{
    return (uintptr_t)(stream == CU_PER_THREAD_STREAM ? &this_thread : stream);
}

static struct record_live_executable *executable_of(cu_handle handle)
{
    return (struct record_live_executable *)map_get(&executables, (uintptr_t)handle);
}

static void count_open_captures(void)
{
    __atomic_store_n(&open_captures, capture_by_stream.count, __ATOMIC_RELAXED);
}

bool thread_is_capturing(void)
{
    if (!thread_by_stream.count)
        return false;
    FOR_EACH(slot, &thread_by_stream) {
        if (slot->value == (uintptr_t)&this_thread)
            return true;
    }
    return false;
}

void on_capture_begin(cu_handle stream, int mode)
{
    uint64_t capture = capture_of_stream(stream);
    uint32_t stack = stack_in_full();
    if (!capture || !recorder_enter())
        return;
    map_put(&capture_by_stream, key_of(stream), capture);
    map_put(&thread_by_stream, key_of(stream), (uintptr_t)&this_thread);
    count_open_captures();
    eager_flush();
    EMIT(capture_begin, .capture = capture, .stream = (uintptr_t)stream, .mode = mode, .stack = stack);
    recorder_leave();
}

void on_capture_end(cu_handle stream, const cu_handle *graph, int result)
{
    if ((result && open_capture_of(stream)) || !recorder_enter()) /* some errors leave the capture open */
        return;
    uint64_t capture = map_take(&capture_by_stream, key_of(stream));
    map_take(&thread_by_stream, key_of(stream));
    count_open_captures();
    if (capture) {
        EMIT(capture_end, .capture = capture, .result = result);
        if (!result && graph)
            map_put(&capture_by_graph, (uintptr_t)*graph, capture);
    }
    bool hint = capture && pool_hint_after_capture();
    recorder_leave();
    if (hint)
        pool_hint_print();
}

/* Needs the lock. */
static uint64_t add_executable(cu_handle handle)
{
    struct record_live_executable *executable = executable_of(handle);
    if (!executable && !(executable = malloc(sizeof *executable))) {
        recorder_give_up(ENOMEM);
        return 0;
    }
    *executable = (struct record_live_executable){.recording = ++totals.recordings};
    if (!map_put(&executables, (uintptr_t)handle, (uintptr_t)executable))
        free(executable);
    return totals.recordings;
}

struct before_instantiate before_instantiate(void)
{
    struct before_instantiate before = {.device = current_device()};
    before.device_bytes = device_memory_used(before.device);
    before.host_bytes = resident_bytes();
    before.time = recorder_now();
    return before;
}

/* A reading of 0 is one that failed. */
static uint64_t growth(uint64_t before, uint64_t after)
{
    return before && after > before ? after - before : 0;
}

/* PyTorch destroys the graph straight after this call, so its contents are read here. */
void on_instantiate(cu_handle executable, cu_handle graph, const struct before_instantiate *before)
{
    /* These come first, since the shim's own work takes time and memory too. */
    uint64_t microseconds = recorder_now() - before->time;
    uint64_t host_bytes = growth(before->host_bytes, resident_bytes());
    uint64_t device_bytes = growth(before->device_bytes, device_memory_used(before->device));
    describe_device(before->device);
    uint32_t stack = stack_in_full();
    struct graph_contents contents = graph_contents_read(graph);
    if (recorder_enter()) {
        bool seen_before;
        uint64_t body = graph_contents_write(&contents, &seen_before);
        EMIT(instantiate, .recording = add_executable(executable), .body = body, .microseconds = microseconds,
             .capture = map_get(&capture_by_graph, (uintptr_t)graph), .stack = stack, .device = before->device,
             .device_bytes = device_bytes, .host_bytes = host_bytes);
        bool hint = hint_after_recording(seen_before);
        recorder_leave();
        if (hint)
            hint_print();
    }
    graph_contents_free(&contents);
    device_memory_sample(before->device);
}

void on_update(cu_handle executable, cu_handle graph)
{
    uint32_t stack = stack_in_brief();
    struct graph_contents contents = graph_contents_read(graph);
    if (recorder_enter()) {
        const struct record_live_executable *updated = executable_of(executable);
        bool seen_before;
        if (updated)
            EMIT(update, .recording = updated->recording, .body = graph_contents_write(&contents, &seen_before),
                 .capture = map_get(&capture_by_graph, (uintptr_t)graph), .stack = stack);
        recorder_leave();
    }
    graph_contents_free(&contents);
}

void on_node_update(cu_handle executable)
{
    if (!recorder_enter())
        return;
    const struct record_live_executable *updated = executable_of(executable);
    if (updated)
        EMIT(node_update, .recording = updated->recording);
    recorder_leave();
}

void on_graph_launch(cu_handle executable, cu_handle stream)
{
    uint32_t stack = stack_in_brief();
    if (!recorder_enter())
        return;
    struct record_live_executable *launched = executable_of(executable);
    eager_flush();
    EMIT(launch, .recording = launched ? launched->recording : 0, .stream = (uintptr_t)stream, .stack = stack);
    totals.launches++;
    if (launched)
        hint_note_launch(launched->recording, ++launched->launches);
    bool first = launched && launched->launches == 1;
    recorder_leave();
    device_memory_after_graph_launch(first);
}

void on_executable_destroy(cu_handle executable)
{
    uint32_t stack = stack_in_brief();
    if (!recorder_enter())
        return;
    struct record_live_executable *destroyed = (void *)map_take(&executables, (uintptr_t)executable);
    if (destroyed) {
        EMIT(executable_destroy, .recording = destroyed->recording, .stack = stack);
        hint_note_destroy();
    }
    recorder_leave();
    free(destroyed);
}

void on_graph_destroy(cu_handle graph)
{
    if (!recorder_enter())
        return;
    EMIT(graph_destroy, .capture = map_take(&capture_by_graph, (uintptr_t)graph));
    recorder_leave();
}

void graphs_restate(void)
{
    FOR_EACH(slot, &executables) {
        emit_live_executable((const struct record_live_executable *)slot->value);
    }
}
