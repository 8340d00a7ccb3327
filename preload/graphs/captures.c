#include "captures.h"

#include "device/device_memory.h"
#include "graph_contents.h"
#include "graph_origins.h"
#include "hints/pool_hint.h"
#include "kernels/eager.h"
#include "kernels/kernel_names.h"
#include "lookup/streams.h"
#include "memory/pageable.h"
#include "memory/pool_copies.h"
#include "names/asking.h"
#include "names/numbers.h"
#include "nccl/nccl_thread.h"
#include "nvtx/nvtx_out.h"
#include "python/python_locals.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_UNCAPTURED_PER_CAPTURE = 32 };

static const char *current_test(void)
{
    return getenv("PYTEST_CURRENT_TEST") ?: "";
}

/* A job that a test has started is no test itself. */
static uint64_t inherited_test;

__attribute__((constructor)) static void note_inherited_test(void)
{
    inherited_test = hash_bytes(current_test(), strlen(current_test()));
}

/* The cases of a parametrised test have the same stack, so only this tells them from a loop. */
static void note_test(void)
{
    static uint32_t latest;
    const char *test = current_test();
    uint32_t name = hash_bytes(test, strlen(test)) != inherited_test ? intern_jobs_string(test) : 0;
    if (name != latest)
        EMIT(test_name, .name = latest = name);
}

void on_capture_begin(cu_handle stream, int mode, cu_handle existing_graph)
{
    struct capture_state state = capture_state_of(stream);
    uint32_t stack = stack_in_full();
    uint64_t range = state.capture ? nvtx_out_begin("capture") : 0;
    if (!state.capture || !recorder_enter())
        return;
    struct capture *abandoned = capture_with_id(capture_joined_by(stream));
    if (abandoned && abandoned->origin_key == stream_key(stream))
        capture_forget(abandoned);
    if (!existing_graph)
        origins_forget(state.graph);
    capture_add((struct capture){.id = state.capture,
                                 .range = range,
                                 .tensor_events_before = totals.tensor_events,
                                 .graph = state.graph,
                                 .owns_graph = !existing_graph},
                stream);
    eager_flush();
    note_test();
    EMIT(capture_begin, .capture = state.capture, .stream = (uintptr_t)stream, .mode = mode, .stack = stack);
    recorder_leave();
}

/* The graph keeps its nodes, and each gets its work anew. */
void on_recapture_begin(cu_handle stream, int mode, cu_handle graph)
{
    if (!recorder_enter())
        return;
    origins_forget(graph);
    recorder_leave();
    on_capture_begin(stream, mode, graph);
}

/* Ending a capture on a stream that merely joined it breaks it, but leaves it open. That counts as its end in the
 * trace, since the program may never make another attempt. */
uint64_t on_capture_end(cu_handle stream, const cu_handle *graph, int result)
{
    bool still_open = result && open_capture_of(stream);
    if (!recorder_enter())
        return 0;
    uint64_t id = capture_joined_by(stream);
    struct capture *capture = capture_with_id(id);
    bool ends = capture && (!still_open || result == CU_ERROR_CAPTURE_UNMATCHED) && !capture->end_written;
    uint64_t range = ends ? capture->range : 0;
    if (ends) {
        EMIT(capture_end, .capture = id, .result = result);
        capture->end_written = true;
    }
    if (capture && !still_open) {
        if (!result)
            origins_set_capture(graph ? *graph : capture->graph, id);
        else if (capture->owns_graph)
            origins_forget(capture->graph);
        capture_forget(capture);
    }
    if (ends)
        names_want(WALK_FOR_RECORDING);
    bool hint = ends && pool_hint_after_capture(device_memory_smallest_total());
    recorder_leave();
    if (ends && result)
        nvtx_out_end(nvtx_out_begin("broken capture: error %d", result));
    nvtx_out_end(range);
    if (hint)
        pool_hint_print();
    return id;
}

void on_wait_for_event(cu_handle stream)
{
    uint64_t capture = any_capture_is_open() ? capture_state_of(stream).capture : 0;
    if (!capture || !recorder_enter())
        return;
    bool joins =
        capture_with_id(capture) && capture_joined_by(stream) != capture && capture_add_stream(capture, stream);
    recorder_leave();
    uint32_t stack = joins ? stack_in_full() : 0;
    if (!joins || !recorder_enter())
        return;
    EMIT(capture_fork, .capture = capture, .stream = (uintptr_t)stream, .stack = stack);
    recorder_leave();
}

/* This waits for the capture's first work, since the function that knows the size may be the one that is captured. */
static void note_size(struct capture *capture)
{
    if (capture->size_was_sought)
        return;
    capture->size_was_sought = true;
    struct named_size size = python_size_in_scope();
    if (size.name)
        EMIT(capture_size, .capture = capture->id, .name = intern_string(size.name), .value = size.value);
}

static void note_stream(struct capture *capture, cu_handle stream, uint32_t stack)
{
    if (stream_key(stream) != capture->working_stream_key && stream_key(stream) != capture->origin_key)
        EMIT(forked_work, .capture = capture->id, .stream = (uintptr_t)stream, .stack = stack);
    capture->working_stream_key = stream_key(stream);
}

/* False if the node is known already: a call with nothing to do adds none. */
static bool note_new_node(const struct capture_state *state, cu_handle stream)
{
    uint32_t stack = state->last_node ? stack_in_brief() : 0;
    if (!state->last_node || !recorder_enter())
        return false;
    struct capture *capture = capture_with_id(state->capture);
    struct node_origin origin = {stack, 0, operands_of_call};
    if (capture) {
        note_size(capture);
        note_stream(capture, stream, stack);
        numbers_note_receivers(capture->id);
        uint64_t clock = totals.tensor_events - capture->tensor_events_before + 1;
        origin.clock = clock <= UINT32_MAX ? clock : 0;
    }
    bool is_new = origins_add_node(state->graph, state->last_node, origin);
    recorder_leave();
    return is_new;
}

static bool thread_is_relaxed(void)
{
    RELAXED_SCOPE;
    return mode_before == CU_MODE_RELAXED;
}

/* Takes either a kernel, or the name of other work. */
static void note_uncaptured(cu_handle stream, cu_handle function, const char *other_work)
{
    if (inside_nccl() || thread_is_relaxed() || !recorder_enter())
        return;
    struct capture *capture = capture_of_this_thread();
    uint64_t id =
        capture && !capture->end_written && capture->uncaptured < MAX_UNCAPTURED_PER_CAPTURE ? capture->id : 0;
    if (id)
        capture->uncaptured++;
    recorder_leave();
    if (!id)
        return;
    uint32_t name = function ? kernel_name_id(function) : 0, stack = stack_in_full();
    if (!recorder_enter())
        return;
    EMIT(uncaptured_work, .capture = id, .stream = (uintptr_t)stream, .what = name ?: intern_string(other_work),
         .stack = stack);
    recorder_leave();
}

static bool note_work(cu_handle stream, cu_handle function, const char *other_work, bool is_copy)
{
    struct capture_state state = capture_state_of(stream);
    if (!state.is_capturing)
        note_uncaptured(stream, function, other_work);
    else if (note_new_node(&state, stream) && is_copy)
        pageable_check_captured(state.last_node, state.capture);
    return state.is_capturing;
}

bool on_kernel_during_capture(cu_handle stream, cu_handle function)
{
    return note_work(stream, function, "kernel", false);
}

void on_copy(cu_handle stream, cu_address target, cu_address source)
{
    if (!any_capture_is_open() || !note_work(stream, NULL, "copy", true))
        pool_copies_check(target, source);
}

/* A batch becomes any number of nodes, which are the graph's latest. */
void on_batched_copy(cu_handle stream)
{
    if (!any_capture_is_open())
        return;
    struct capture_state state = capture_state_of(stream);
    if (!state.is_capturing)
        return note_uncaptured(stream, NULL, "copy");
    handle_list nodes = {0};
    RELAXED_SCOPE;
    for (size_t left = state.graph && graph_list_nodes(state.graph, &nodes) ? nodes.count : 0; left--;) {
        state.last_node = nodes.items[left];
        if (!note_new_node(&state, stream))
            break;
        pageable_check_captured(state.last_node, state.capture);
    }
    free(nodes.items);
}

void on_memset(cu_handle stream)
{
    if (any_capture_is_open())
        note_work(stream, NULL, "memset", false);
}
