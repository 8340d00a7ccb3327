/* Follows captures, executables and their launches. */
#include "estimates.h"
#include "handlers.h"

#include "model/graphs/compare.h"

static void on_capture_begin(struct loader *loader, const struct record_capture_begin *record)
{
    loader_advance(loader, frame_of(loader->symbols, record->stack), ACTIVITY_CAPTURE, 0);
    loader->process->failures.latest_capture = loader_site(loader, record->stack);
    order_finish_device(&loader->order_in_captures, ANY_DEVICE,
                        loader->captures.open.count ? 0 : loader->process->ledger.now.position);
    captures_begin(&loader->captures, (struct capture){.key = record->capture,
                                                       .stream = record->stream,
                                                       .tensor_events_before = loader->process->tensor_events,
                                                       .thread = loader->thread,
                                                       .stall_began = loader->last_other_work,
                                                       .began = loader->time,
                                                       .stack = record->stack,
                                                       .context = loader_context(loader, record->stack)});
}

static void on_capture_size(struct loader *loader, const struct record_capture_size *record)
{
    struct capture *capture = TABLE_FIND(loader->captures.by_id, record->capture);
    if (capture)
        capture->size =
            history_size(&loader->process->history, string_of(loader->symbols, record->name), record->value);
}

static void count_graph_used(struct loader *loader, uint64_t body_id, uint64_t capture_id)
{
    const struct body *body = body_of(&loader->process->bodies, body_id);
    const struct capture *capture = TABLE_FIND(loader->captures.by_id, capture_id);
    count_nodes_used(loader, (body ? body->nodes.count : 0) + (capture ? capture->collective_buffers.count / 2 : 0));
}

static void on_instantiate(struct loader *loader, const struct record_instantiate *record)
{
    struct process *process = loader->process;
    loader_advance(loader, frame_of(loader->symbols, record->stack), ACTIVITY_CAPTURE, 0);
    if (process->history.recordings.count && record->recording <= LAST(&process->history.recordings)->id)
        return;
    struct recording *recording = keep(sizeof *recording);
    *recording = (struct recording){.id = record->recording,
                                    .body = body_of(&process->bodies, record->body),
                                    .stack = record->stack,
                                    .context = loader_context(loader, record->stack),
                                    .range = ranges_label(&loader->ranges, labelling_thread(loader, record->stack)),
                                    .time = loader->time - MIN(loader->time, record->microseconds),
                                    .cost = record->microseconds,
                                    .device = record->device % TRACE_MAX_DEVICES,
                                    .host_bytes = MIN(record->host_bytes, INT64_MAX),
                                    .addresses_by_node = process->address_checks.by_node,
                                    .launches_before_destroy = NEVER_DESTROYED,
                                    .newest_block = loader->blocks.serial};
    struct capture *capture = TABLE_FIND(loader->captures.by_id, record->capture);
    if (capture) {
        recording->allocated = capture->allocated;
        recording->size = capture->size;
    }
    /* When one graph is instantiated again, the line to look at is the one that does so. */
    bool is_first = capture && !capture->instantiated;
    if (is_first) {
        capture->instantiated = true;
        recording->stack = capture->stack;
        recording->context = capture->context;
        recording->time = capture->began;
        recording->stall_began = capture->stall_began;
        recording->cost += capture->duration;
    }
    recording->stall = recording->cost;
    uint64_t nodes = recording->body ? recording->body->nodes.count : 0;
    if (record->device_bytes <= EXECUTABLE_BYTES_AT_MOST + nodes * EXECUTABLE_BYTES_PER_NODE_AT_MOST)
        recording->device_bytes = record->device_bytes;
    load_charge_executable(loader, recording, 1);
    pools_name_recording(&process->pools, record->capture, recording->id);
    recording->phase = process->phases.current;
    history_add(&process->history, recording, loader->symbols, &process->steps);
    recording->current_body = recording->body;
    if ((recording->in_dropped_part = loader->gap.in_digest)) {
        load_place_in_dropped_part(loader, recording);
        load_defer_contents(loader, recording, capture);
    } else {
        if (is_first)
            load_take_uses(loader, recording, capture);
        recording->inputs = load_take_contents(loader, recording, capture, recording->body, NULL, record->stack);
    }
    if (capture && recording_is_empty(recording))
        load_note_stray_work(loader, capture->key, NULL, capture->stack);
    recording->capture = record->capture;
    compare_with_earlier(recording, &loader->blocks);
    history_note_inputs(&loader->process->history, recording, loader->symbols);
    loader->recorded_in_step = true;
}

static void on_launch(struct loader *loader, const struct record_launch *record)
{
    struct process *process = loader->process;
    struct recording *recording = history_find(&process->history, record->recording);
    const struct frame *stack = frame_of(loader->symbols, record->stack);
    loader_advance(loader, stack, ACTIVITY_LAUNCH, recording ? recording->last_launch_pass : 0);
    process->launches++;
    process->last_launch_time = loader->time;
    process->history.gpu.last_launched = recording;
    loader->last_launch = (__typeof__(loader->last_launch)){recording, loader->thread, process->tensor_events};
    if (!recording)
        return;
    struct device *device = ledger_device(&process->ledger, recording->device);
    device->pools_at_last_launch = device->accounts[ACCOUNT_POOL_SEGMENTS];
    if (!recording->launches && recording->group->by_cudagraph_trees && recording->stall_began)
        recording->stall = MAX(recording->cost, loader->time - MIN(loader->time, recording->stall_began));
    if (!recording->launches)
        recording->launches_before_first = process->launches - 1;
    history_note_launch(recording, stack, &process->steps);
    uint64_t position = process->ledger.now.position;
    recording->last_launch = (__typeof__(recording->last_launch)){position, record->stream, record->stack};
    load_order_of_launch(loader, recording, record);
    if (recording->changed_addresses.count)
        addresses_check(&process->address_checks, recording, &loader->blocks, loader->symbols,
                        (struct event){loader_site(loader, record->stack), process->steps.step, position});
    process->kernels.in_graphs += recording->body ? recording->body->kernel_count : 0;
}

/* Returns the recording with the addresses of that node dropped, or NULL if it is unknown. */
static struct recording *begin_update(struct loader *loader, uint64_t id, int64_t node)
{
    struct recording *recording = history_find(&loader->process->history, id);
    loader->process->updates++;
    if (!recording) {
        captures_drop_pending(&loader->captures);
        return NULL;
    }
    recording->updates++;
    addresses_drop(recording, node);
    return recording;
}

static void on_update(struct loader *loader, const struct record_update *record)
{
    struct recording *recording = begin_update(loader, record->recording, ALL_NODES);
    if (!recording)
        return;
    recording->current_body = body_of(&loader->process->bodies, record->body);
    const struct capture *capture = TABLE_FIND(loader->captures.by_id, record->capture);
    if (loader->gap.in_digest)
        return load_defer_contents(loader, recording, capture);
    recording->lacks_addresses = false;
    input_list inputs = load_take_contents(loader, recording, capture, recording->current_body, NULL, record->stack);
    RELEASE(&inputs);
}

static void on_node_update(struct loader *loader, const struct record_node_update *record)
{
    struct recording *recording =
        begin_update(loader, record->recording, record->node ? (uint32_t)(record->node - 1) : (int64_t)ALL_NODES);
    if (!recording)
        return;
    if (loader->gap.in_digest)
        return load_lose_contents(loader, recording);
    input_list inputs = load_take_contents(loader, recording, NULL, recording->current_body,
                                           kernel_of(&loader->process->bodies, record->kernel), recording->stack);
    RELEASE(&inputs);
}

static void on_node_enabled(struct loader *loader, const struct record_node_enabled *record)
{
    struct recording *recording = history_find(&loader->process->history, record->recording);
    if (recording && recording->body && record->node < recording->body->nodes.count)
        addresses_enable(recording, record->node, record->is_enabled);
}

static void on_node_origin(struct loader *loader, const struct record_node_origin *record)
{
    if (record->node > loader->symbols->id_limit)
        return;
    EXTEND(&loader->captures.origins, record->node + 1);
    loader->captures.origins.items[record->node] = *record;
}

static void on_collective(struct loader *loader, const struct record_collective *record)
{
    loader->process->collectives++;
    struct capture *capture = TABLE_FIND(loader->captures.by_id, record->capture);
    uint64_t buffers[] = {record->source, record->target};
    for (size_t i = 0; capture && record->count && i < COUNT_OF(buffers); i++)
        PUSH(&capture->collective_buffers,
             (struct collective_buffer){buffers[i], string_of(loader->symbols, record->call),
                                        loader_site(loader, record->stack),
                                        load_nccl_registration(loader, record->communicator, buffers[i])});
}

void load_destroy_executable(struct loader *loader, uint64_t id)
{
    struct recording *recording = history_find(&loader->process->history, id);
    if (!recording || recording->launches_before_destroy != NEVER_DESTROYED)
        return;
    recording->launches_before_destroy = loader->process->launches;
    load_charge_executable(loader, recording, -1);
    addresses_drop(recording, ALL_NODES);
    pool_use_release(recording->pool_use);
}

void load_graph_record(struct loader *loader, const struct record *record)
{
    switch (record->tag) {
    case TAG_capture_begin:
        return on_capture_begin(loader, &record->capture_begin);
    case TAG_test_name:
        loader->process->history.test = record->test_name.name;
        return phases_note_test(&loader->process->phases, string_of(loader->symbols, record->test_name.name));
    case TAG_capture_size:
        return on_capture_size(loader, &record->capture_size);
    case TAG_capture_end:
        load_note_capture_end(loader, &record->capture_end);
        return captures_end(&loader->captures, record->capture_end.capture, loader->time, !record->capture_end.result);
    case TAG_graph_destroy:
        return captures_forget(&loader->captures, record->graph_destroy.capture);
    case TAG_node_address:
        PUSH(&loader->captures.addresses, record->node_address);
        return;
    case TAG_node_operand:
        PUSH(&loader->captures.operands, record->node_operand);
        return;
    case TAG_child_capture:
        count_graph_used(loader, 0, record->child_capture.capture);
        PUSH(&loader->captures.children, record->child_capture.capture);
        return;
    case TAG_instantiate:
        count_graph_used(loader, record->instantiate.body, record->instantiate.capture);
        return on_instantiate(loader, &record->instantiate);
    case TAG_launch:
        return on_launch(loader, &record->launch);
    case TAG_update:
        count_graph_used(loader, record->update.body, record->update.capture);
        return on_update(loader, &record->update);
    case TAG_node_origin:
        return on_node_origin(loader, &record->node_origin);
    case TAG_node_update:
        return on_node_update(loader, &record->node_update);
    case TAG_node_enabled:
        return on_node_enabled(loader, &record->node_enabled);
    case TAG_executable_destroy:
        return load_destroy_executable(loader, record->executable_destroy.recording);
    case TAG_collective:
        return on_collective(loader, &record->collective);
    default:
        return bodies_read(&loader->process->bodies, loader->symbols, record);
    }
}
