#include "graphs.h"

#include "base/containers.h"
#include "base/handle_cache.h"
#include "base/hot_path.h"
#include "cupti/gpu_time.h"
#include "device/contexts.h"
#include "device/device_memory.h"
#include "graph_contents.h"
#include "graph_origins.h"
#include "hints/hint.h"
#include "kernels/eager.h"
#include "kernels/in_flight.h"
#include "lookup/streams.h"
#include "memory/holdings.h"
#include "names/asking.h"
#include "nvtx/nvtx_out.h"
#include "process/process_info.h"
#include "stack/stacks.h"
#include "trace/digest.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct executable {
    struct record_live_executable live;
    uint64_t updates, last_launch;
    bool copies_from_pinned;
    /* Updates name a node by its handle in the graph that was instantiated. The first one builds the index. */
    cu_handle *nodes;
    size_t node_count;
    struct map position_by_node;
};

/* A loop can keep any number of executables. Past this many nodes, an update of one of theirs is of an unknown node. */
enum { MOST_NODES_KEPT = 1 << 20 };

static struct map executables; /* by handle */
static struct handle_cache launched_recordings;
static size_t nodes_kept;

static struct executable *executable_of(cu_handle handle)
{
    return (struct executable *)map_get(&executables, (uintptr_t)handle);
}

static struct executable *take_executable(cu_handle handle)
{
    handle_cache_forget(&launched_recordings, handle);
    return (struct executable *)map_take(&executables, (uintptr_t)handle);
}

static void free_executable(struct executable *executable)
{
    if (!executable)
        return;
    __atomic_fetch_sub(&nodes_kept, executable->node_count, __ATOMIC_RELAXED);
    free(executable->nodes);
    map_clear(&executable->position_by_node);
    free(executable);
}

/* Needs the lock. */
static uint64_t add_executable(cu_handle handle, const struct graph_contents *contents)
{
    free_executable(take_executable(handle));
    struct executable *executable = malloc(sizeof *executable);
    if (!executable) {
        recorder_give_up(ENOMEM);
        return 0;
    }
    *executable = (struct executable){.live.recording = ++totals.recordings,
                                      .copies_from_pinned = contents->pinned_sources.count};
    size_t count = contents->readable ? contents->handles.count : 0;
    if (count && __atomic_load_n(&nodes_kept, __ATOMIC_RELAXED) + count <= MOST_NODES_KEPT &&
        (executable->nodes = malloc(count * sizeof *executable->nodes))) {
        memcpy(executable->nodes, contents->handles.items, count * sizeof *executable->nodes);
        __atomic_fetch_add(&nodes_kept, executable->node_count = count, __ATOMIC_RELAXED);
    }
    if (!map_put(&executables, (uintptr_t)handle, (uintptr_t)executable))
        free_executable(executable);
    return totals.recordings;
}

/* The node's index in the body, plus one; 0 if it is not there. Needs the lock. */
static uint64_t position_of(struct executable *executable, cu_handle node)
{
    if (!executable->position_by_node.count)
        for (size_t i = 0; i < executable->node_count; i++)
            map_put(&executable->position_by_node, (uintptr_t)executable->nodes[i], i + 1);
    return map_get(&executable->position_by_node, (uintptr_t)node);
}

struct before_instantiate before_instantiate(void)
{
    gpu_time_start();
    struct before_instantiate before = {.device = current_device(), .range = nvtx_out_begin("instantiate")};
    note_device_in_use(before.device);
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
static void on_instantiate(cu_handle executable, cu_handle graph, const struct before_instantiate *before)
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
        uint64_t recording = add_executable(executable, &contents);
        EMIT(instantiate, .recording = recording, .body = body, .microseconds = microseconds,
             .capture = origins_capture(graph), .stack = stack, .device = before->device, .device_bytes = device_bytes,
             .host_bytes = host_bytes);
        bool hint = hint_after_recording(seen_before);
        recorder_leave();
        if (hint)
            hint_print();
        nvtx_out_end(nvtx_out_begin("recording %lu", recording));
    }
    graph_contents_free(&contents);
    device_memory_sample(before->device);
}

void after_instantiate(const cu_handle *executable, cu_handle graph, const struct before_instantiate *before,
                       int result)
{
    if (!result)
        on_instantiate(*executable, graph, before);
    nvtx_out_end(before->range);
}

static struct executable *count_update(cu_handle handle)
{
    struct executable *executable = executable_of(handle);
    if (executable)
        executable->updates++;
    return executable;
}

void on_update(cu_handle executable, cu_handle graph)
{
    uint32_t stack = stack_in_brief();
    struct graph_contents contents = graph_contents_read(graph);
    if (recorder_enter()) {
        struct executable *updated = count_update(executable);
        hint_note_update();
        if (updated)
            EMIT(update, .recording = updated->live.recording, .body = graph_contents_write_update(&contents),
                 .capture = origins_capture(graph), .stack = stack);
        recorder_leave();
    }
    graph_contents_free(&contents);
}

/* Takes the contents over. They replace the node itself, or the nodes inside it. */
static void update_nodes(cu_handle executable, cu_handle node, struct graph_contents contents, bool inside)
{
    uint32_t stack = stack_in_brief();
    if (recorder_enter()) {
        struct executable *updated = count_update(executable);
        uint64_t position = updated && contents.readable ? position_of(updated, node) : 0;
        if (position)
            graph_contents_write_nodes(&contents, updated->live.recording, position - 1 + inside, stack);
        else if (updated)
            EMIT(node_update, .recording = updated->live.recording);
        recorder_leave();
    }
    graph_contents_free(&contents);
}

/* The driver demands that the new graph has the old one's nodes, in their order. */
void on_child_update(cu_handle executable, cu_handle node, cu_handle child)
{
    update_nodes(executable, node, graph_contents_read(child), true);
}

void on_node_update(cu_handle executable, cu_handle node, const struct cu_any_node *work)
{
    if (work->kind == NODE_CHILD)
        on_child_update(executable, node, work->child);
    else
        update_nodes(executable, node, graph_contents_of_node(work), false);
}

void on_node_enable(cu_handle executable, cu_handle node, bool is_enabled)
{
    if (!recorder_enter())
        return;
    struct executable *changed = count_update(executable);
    uint64_t position = changed ? position_of(changed, node) : 0;
    if (position)
        EMIT(node_enabled, .recording = changed->live.recording, .node = position - 1, .is_enabled = is_enabled);
    else if (changed)
        EMIT(node_update, .recording = changed->live.recording);
    recorder_leave();
}

void on_node_update_of_kind(cu_handle executable, cu_handle node, int kind, const void *parameters, size_t size)
{
    struct cu_any_node work;
    memset(&work, 0, sizeof work);
    work.kind = kind;
    memcpy(kind == NODE_KERNEL ? (void *)&work.launch
           : kind == NODE_COPY ? (void *)&work.copy
                               : (void *)&work.fill,
           parameters, size);
    on_node_update(executable, node, &work);
}

void graphs_write_launch(const struct queued_event *event)
{
    struct executable *launched = executable_of((cu_handle)event->launch.executable);
    eager_write_count(event->eager_kernels);
    EMIT(launch, .recording = event->launch.recording, .stream = event->launch.stream, .stack = event->stack);
    totals.launches++;
    in_flight_add_graph(event->launch.stream_key);
    if (holdings_are_kept())
        holdings_note_work(event->stack, true);
    if (!launched)
        return;
    launched->last_launch = recorder_work_clock();
    hint_note_launch(launched->live.recording, ++launched->live.launches, event->thread);
}

/* Returns whether it is the executable's first. */
static __attribute__((noinline)) bool write_launch_at_once(struct queued_event *event)
{
    if (!recorder_enter())
        return false;
    cu_handle handle = (cu_handle)event->launch.executable;
    const struct executable *launched = executable_of(handle);
    bool first = launched && !launched->live.launches;
    event->thread = recorder_thread();
    event->launch.recording = launched ? launched->live.recording : 0;
    eager_flush();
    graphs_write_launch(event);
    if (launched && !names_note_launch(launched->copies_from_pinned))
        handle_cache_put(&launched_recordings, handle, launched->live.recording);
    gpu_time_note_launch();
    recorder_leave();
    return first;
}

/* A launch that needs other records beside it cannot wait in the queue. */
HOT CALLEES_INLINED void on_graph_launch(cu_handle executable, cu_handle stream)
{
    uint32_t stack = stack_in_brief(), recording;
    bool can_wait = handle_cache_get(&launched_recordings, executable, &recording) && !gpu_time_follows_launch() &&
                    !names_await_launch();
    struct queued_event spare, *event = can_wait ? recorder_begin_event(&spare) : &spare;
    event->tag = TAG_launch;
    event->device = 0;
    event->stack = stack;
    event->eager_kernels = eager_launches();
    event->launch = (struct queued_launch){recording, (uintptr_t)stream, (uintptr_t)executable, stream_key(stream)};
    if (can_wait)
        recorder_end_event(event, &spare, graphs_write_launch);
    device_memory_after_graph_launch(!can_wait && write_launch_at_once(event));
}

void on_executable_destroy(cu_handle executable)
{
    uint32_t stack = stack_in_brief();
    if (!recorder_enter())
        return;
    struct executable *destroyed = take_executable(executable);
    if (destroyed) {
        digest_note_last_counts(&destroyed->live, destroyed->last_launch);
        EMIT(executable_destroy, .recording = destroyed->live.recording, .stack = stack);
        hint_note_destroy();
    }
    recorder_leave();
    free_executable(destroyed);
}

void on_graph_destroy(cu_handle graph)
{
    if (!recorder_enter())
        return;
    origins_forget(graph);
    recorder_leave();
}

void graphs_restate(void)
{
    FOR_EACH(slot, &executables) {
        const struct executable *executable = (const struct executable *)slot->value;
        emit_live_executable(&executable->live);
        if (executable->live.launches)
            EMIT(last_launch, .recording = executable->live.recording, .clock = executable->last_launch);
        if (executable->updates)
            EMIT(live_updates, .recording = executable->live.recording, .updates = executable->updates);
    }
}
