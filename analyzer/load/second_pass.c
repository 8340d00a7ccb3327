/* The second reading of a trace, which hands each record to the parts of the model that need it. */
#include "loader.h"

#include "model/graphs/compare.h"
#include "second_pass.h"

/* Another process may allocate on the card during an instantiation. Growth beyond this is taken to be its doing. */
enum { EXECUTABLE_BYTES_AT_MOST = 64 << 20, EXECUTABLE_BYTES_PER_NODE_AT_MOST = 64 << 10 };

static void take_inventory_if_past(struct replay *replay, int kind, uint64_t value)
{
    struct inventory *inventory = replay->inventory;
    if (inventory && !inventory->taken && (int)replay->moment.kind == kind && value > replay->moment.value)
        inventory_take(inventory, &replay->blocks, &replay->process->ledger);
}

static NOT_INLINED void end_step(struct replay *replay, uint64_t step)
{
    struct process *process = replay->process;
    take_inventory_if_past(replay, AT_STEP, process->steps.step);
    process->ledger.now.step = process->steps.step;
    if (step)
        growth_end_step(&process->growth, replay->time);
    churn_end_step(&process->churn, step, replay->recorded_in_step, &replay->blocks);
    replay->recorded_in_step = false;
    replay_note_pace(replay);
    process->kernels.step = step;
    process->steady.last = process->kernels;
    if (!process->steady.begun && 2 * process->launches >= process->steps.launches) {
        process->steady.begun = true;
        process->steady.first = process->kernels;
    }
}

void replay_advance(struct replay *replay, const struct frame *stack, enum activity activity, uint64_t detail)
{
    struct steps *steps = &replay->process->steps;
    uint64_t step = steps->step, pass = steps->pass;
    steps_advance(steps, stack, activity, detail);
    if (!stack->in_cudagraph_trees || activity == ACTIVITY_LAUNCH || steps->pass != pass)
        replay->last_other_work = replay->time;
    if (UNLIKELY(steps->step != step))
        end_step(replay, step);
    /* backward() allocates its first gradient on the calling thread, just before autograd's threads take over. */
    if (stack->own_frame && !stack->in_backward && activity != ACTIVITY_FREE) {
        replay->context = stack->id;
        replay->context_thread = replay->thread;
    }
}

/* Autograd's threads work for the one that called backward(). */
static uint64_t labelling_thread(struct replay *replay, uint32_t stack)
{
    bool has_own = !replay_context(replay, stack) || ranges_general_label(&replay->ranges, replay->thread);
    return has_own ? replay->thread : replay->context_thread;
}

NOT_INLINED const char *replay_range(struct replay *replay, uint32_t stack)
{
    if (replay->restating)
        return NULL;
    return ranges_general_label(&replay->ranges, labelling_thread(replay, stack));
}

static void follow_ranges(struct replay *replay, const struct record *record)
{
    struct steps *steps = &replay->process->steps;
    uint64_t step = steps->step;
    if (ranges_read(&replay->ranges, replay->symbols, record).begins_step)
        steps_advance_by_range(steps);
    if (UNLIKELY(steps->step != step))
        end_step(replay, step);
}

static void on_capture_begin(struct replay *replay, const struct record_capture_begin *record)
{
    replay_advance(replay, frame_of(replay->symbols, record->stack), ACTIVITY_CAPTURE, 0);
    captures_begin(&replay->captures, (struct capture){.key = record->capture,
                                                       .thread = replay->thread,
                                                       .stall_began = replay->last_other_work,
                                                       .began = replay->time,
                                                       .stack = record->stack,
                                                       .context = replay_context(replay, record->stack)});
}

static void on_instantiate(struct replay *replay, const struct record_instantiate *record)
{
    struct process *process = replay->process;
    replay_advance(replay, frame_of(replay->symbols, record->stack), ACTIVITY_CAPTURE, 0);
    if (process->history.recordings.count && record->recording <= LAST(&process->history.recordings)->id)
        return;
    struct recording *recording = keep(sizeof *recording);
    *recording = (struct recording){.id = record->recording,
                                    .body = body_of(&process->bodies, record->body),
                                    .stack = record->stack,
                                    .context = replay_context(replay, record->stack),
                                    .range = ranges_label(&replay->ranges, labelling_thread(replay, record->stack)),
                                    .time = replay->time - MIN(replay->time, record->microseconds),
                                    .cost = record->microseconds,
                                    .device = record->device % TRACE_MAX_DEVICES,
                                    .host_bytes = MIN(record->host_bytes, INT64_MAX),
                                    .holds_by_node = process->holds.by_node,
                                    .launches_before_destroy = NEVER_DESTROYED,
                                    .newest_block = replay->blocks.serial};
    struct capture *capture = TABLE_FIND(replay->captures.by_id, record->capture);
    if (capture)
        recording->allocated = capture->allocated;
    /* When one graph is instantiated again, the line to look at is the one that does so. */
    if (capture && !capture->instantiated) {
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
    replay_charge_executable(replay, recording, 1);
    pools_name_recording(&process->pools, record->capture, recording->id);
    history_add(&process->history, recording, replay->symbols, &process->steps);
    recording->current_body = recording->body;
    if ((recording->is_thinned = replay->gap.in_digest))
        replay_defer_contents(replay, recording, capture);
    else
        recording->inputs = replay_take_contents(replay, recording, capture, recording->body, NULL, record->stack);
    if (capture && recording_is_empty(recording))
        replay_note_stray_work(replay, capture->key, NULL, capture->stack);
    compare_with_earlier(recording, &replay->blocks);
    replay->recorded_in_step = true;
}

static void on_launch(struct replay *replay, const struct record_launch *record)
{
    struct process *process = replay->process;
    struct recording *recording = history_find(&process->history, record->recording);
    const struct frame *stack = frame_of(replay->symbols, record->stack);
    replay_advance(replay, stack, ACTIVITY_LAUNCH, recording ? recording->last_launch_pass : 0);
    process->launches++;
    process->last_launch_time = replay->time;
    process->history.gpu.last_launched = recording;
    if (!recording)
        return;
    struct device *device = ledger_device(&process->ledger, recording->device);
    device->pools_at_last_launch = device->accounts[ACCOUNT_POOL_SEGMENTS];
    if (!recording->launches && recording->group->by_cudagraph_trees && recording->stall_began)
        recording->stall = MAX(recording->cost, replay->time - MIN(replay->time, recording->stall_began));
    history_note_launch(recording, stack, &process->steps);
    uint64_t position = process->ledger.now.position;
    recording->last_launch = (__typeof__(recording->last_launch)){position, record->stream, record->stack};
    if (recording->changed_holds.count)
        holds_check(&process->holds, recording, &replay->blocks,
                    (struct event){replay_site(replay, record->stack), process->steps.step, position});
    process->kernels.in_graphs += recording->body ? recording->body->kernel_count : 0;
}

/* Returns the recording with the holds of that node dropped, or NULL if it is unknown. */
static struct recording *begin_update(struct replay *replay, uint64_t id, int64_t node)
{
    struct recording *recording = history_find(&replay->process->history, id);
    replay->process->updates++;
    if (!recording) {
        captures_drop_pending(&replay->captures);
        return NULL;
    }
    recording->updates++;
    holds_drop(recording, node);
    return recording;
}

static void on_update(struct replay *replay, const struct record_update *record)
{
    struct recording *recording = begin_update(replay, record->recording, ALL_NODES);
    if (!recording)
        return;
    recording->current_body = body_of(&replay->process->bodies, record->body);
    const struct capture *capture = TABLE_FIND(replay->captures.by_id, record->capture);
    if (replay->gap.in_digest)
        return replay_defer_contents(replay, recording, capture);
    recording->lacks_addresses = false;
    input_list inputs = replay_take_contents(replay, recording, capture, recording->current_body, NULL, record->stack);
    RELEASE(&inputs);
}

static void on_node_update(struct replay *replay, const struct record_node_update *record)
{
    struct recording *recording =
        begin_update(replay, record->recording, record->node ? (uint32_t)(record->node - 1) : (int64_t)ALL_NODES);
    if (!recording)
        return;
    if (replay->gap.in_digest)
        return replay_lose_contents(replay, recording);
    input_list inputs = replay_take_contents(replay, recording, NULL, recording->current_body,
                                             kernel_of(&replay->process->bodies, record->kernel), recording->stack);
    RELEASE(&inputs);
}

static void on_node_enabled(struct replay *replay, const struct record_node_enabled *record)
{
    struct recording *recording = history_find(&replay->process->history, record->recording);
    if (recording && recording->body && record->node < recording->body->nodes.count)
        holds_enable(recording, record->node, record->is_enabled);
}

static void on_node_origin(struct replay *replay, const struct record_node_origin *record)
{
    if (record->node > replay->symbols->id_limit)
        return;
    EXTEND(&replay->captures.origins, record->node + 1);
    replay->captures.origins.items[record->node] = record->stack;
}

static void on_collective(struct replay *replay, const struct record_collective *record)
{
    replay->process->collectives++;
    struct capture *capture = TABLE_FIND(replay->captures.by_id, record->capture);
    uint64_t buffers[] = {record->source, record->target};
    for (size_t i = 0; capture && record->count && i < COUNT_OF(buffers); i++)
        PUSH(&capture->collective_buffers,
             (struct collective_buffer){buffers[i], string_of(replay->symbols, record->call),
                                        replay_site(replay, record->stack)});
}

void replay_destroy(struct replay *replay, uint64_t id)
{
    struct recording *recording = history_find(&replay->process->history, id);
    if (!recording || recording->launches_before_destroy != NEVER_DESTROYED)
        return;
    recording->launches_before_destroy = replay->process->launches;
    replay_charge_executable(replay, recording, -1);
    holds_drop(recording, ALL_NODES);
}

static void on_eager_sample(struct replay *replay, const struct record_eager_sample *record)
{
    struct steady_state *steady = &replay->process->steady;
    uint32_t context = replay_context(replay, record->stack);
    uint32_t frame = frame_of(replay->symbols, context ? context : record->stack)->own_frame;
    if (!steady->begun)
        return;
    EXTEND(&steady->eager_by_frame, frame + 1);
    steady->eager_by_frame.items[frame] += record->weight;
}

static void drop_all_holds(struct process *process)
{
    FOR_EACH(recording, &process->history.recordings) {
        holds_drop(*recording, ALL_NODES);
    }
}

/* The totals also cover records that were lost. */
static void on_epoch_end(struct process *process, const struct record_epoch_end *totals)
{
    process->launches = totals->launches;
    process->kernels.eager = totals->eager_kernels;
    process->tensor_events = totals->tensor_events;
    process->collectives = totals->collectives;
    process->peak_allocated = MAX(process->peak_allocated, totals->peak_allocated);
    process->peak_reserved = MAX(process->peak_reserved, totals->peak_reserved);
}

static void replay_other_record(struct replay *replay, const struct record *record)
{
    struct process *process = replay->process;
    follow_ranges(replay, record);
    if (replay_memory_record(replay, record) || replay_gpu_record(replay, record) ||
        replay_mishap_record(replay, record))
        return;
    switch ((int)record->tag) {
    case TAG_capture_begin:
        return on_capture_begin(replay, &record->capture_begin);
    case TAG_capture_end:
        replay_note_capture_end(replay, &record->capture_end);
        return captures_end(&replay->captures, record->capture_end.capture, replay->time, !record->capture_end.result);
    case TAG_graph_destroy:
        return captures_forget(&replay->captures, record->graph_destroy.capture);
    case TAG_node_address:
        PUSH(&replay->captures.addresses, record->node_address);
        return;
    case TAG_instantiate:
        return on_instantiate(replay, &record->instantiate);
    case TAG_launch:
        return on_launch(replay, &record->launch);
    case TAG_update:
        return on_update(replay, &record->update);
    case TAG_node_origin:
        return on_node_origin(replay, &record->node_origin);
    case TAG_node_update:
        return on_node_update(replay, &record->node_update);
    case TAG_node_enabled:
        return on_node_enabled(replay, &record->node_enabled);
    case TAG_executable_destroy:
        return replay_destroy(replay, record->executable_destroy.recording);
    case TAG_eager_kernels:
        process->kernels.eager += record->eager_kernels.count;
        return steps_note_kernels(&process->steps);
    case TAG_eager_sample:
        return on_eager_sample(replay, &record->eager_sample);
    case TAG_collective:
        return on_collective(replay, &record->collective);
    case TAG_thread:
        replay->thread = record->thread.id;
        return steps_switch_thread(&process->steps, replay->thread);
    case TAG_epoch_end:
        return on_epoch_end(process, &record->epoch_end);
    case TAG_tensor_site: /* ids are used again */
        return symbols_define(&process->symbols, record);
    default:
        return bodies_read(&process->bodies, replay->symbols, record);
    }
}

static void replay_record(struct replay *replay, const struct record *record)
{
    if (replay->gap.is_open || record->tag == TAG_gap)
        replay_gap_record(replay, record);
    if (record->tag == TAG_tensor_alloc)
        replay_tensor_alloc(replay, record->tensor_alloc.site, record->tensor_alloc.address);
    else if (record->tag == TAG_tensor_free)
        replay_tensor_free(replay, record->tensor_free.site, record->tensor_free.address);
    else
        replay_other_record(replay, record);
}

static void note_final_usage(struct ledger *ledger)
{
    FOR_EACH_DEVICE(device, ledger) {
        ledger_begin(ledger, device);
        device->final = ledger_usage(ledger, device);
    }
}

static void take_inventory_if_due(struct replay *replay, const struct record *record)
{
    take_inventory_if_past(replay, AT_POSITION, replay->process->ledger.now.position + 1);
    take_inventory_if_past(replay, AT_TIME, record->time);
}

static void note_end_of_work(struct replay *replay)
{
    struct process *process = replay->process;
    if (process->ledger.now.position == process->last_work)
        growth_note_last_work(&process->growth);
    if (process->ledger.now.position == process->last_event) {
        note_final_usage(&process->ledger);
        take_inventory_if_past(replay, AT_STEP, UINT64_MAX);
    }
}

static void tick(struct replay *replay, struct clock *now, uint64_t time)
{
    now->position++;
    now->time = replay->time = MAX(replay->time, time);
}

/* How many records come before the next that note_end_of_work must see. */
static size_t plain_records_ahead(const struct process *process)
{
    uint64_t next = process->ledger.now.position + 1;
    return MIN(MIN(process->last_work - next, process->last_event - next), TENSOR_RUN_LENGTH);
}

static CALLEES_INLINED NOT_INLINED void read_tensors(struct replay *replay, struct cursor *cursor)
{
    enum { LOOK_AHEAD = 4 };
    struct tensor_event events[TENSOR_RUN_LENGTH];
    struct process *process = replay->process;
    for (size_t count; (count = cursor_next_tensors(cursor, events, plain_records_ahead(process)));) {
        for (const struct tensor_event *event = events; event < events + count; event++) {
            if (event + LOOK_AHEAD < events + count)
                blocks_expect(&replay->blocks, event[LOOK_AHEAD].address);
            tick(replay, &process->ledger.now, event->time);
            if (event->is_free)
                replay_tensor_free(replay, event->site, event->address);
            else
                replay_tensor_alloc(replay, event->site, event->address);
        }
    }
}

static void read_records(struct replay *replay, struct cursor *cursor, struct watcher watcher)
{
    struct process *process = replay->process;
    struct clock *now = &process->ledger.now;
    for (struct record record; cursor_next(cursor, &record);) {
        if (replay->inventory)
            take_inventory_if_due(replay, &record);
        tick(replay, now, record.time);
        replay_record(replay, &record);
        if (replay->nccl)
            replay_nccl_record(replay, &record);
        if (watcher.after)
            watcher.after(watcher.state, replay, &record);
        if (now->position == process->last_work || now->position == process->last_event)
            note_end_of_work(replay);
        if (!replay->inventory && !watcher.after && !replay->gap.is_open)
            read_tensors(replay, cursor);
    }
}

static void read_all(struct replay *replay, struct watcher watcher)
{
    struct process *process = replay->process;
    process->ledger.now = (struct clock){.step = process->steps.step};
    const char *registers = process_property(process, "env.NCCL_GRAPH_REGISTER");
    process->holds.nccl_registers_buffers = !registers || strcmp(registers, "0") != 0;
    replay_nccl_begin(replay);
    struct cursor cursor = cursor_open(&process->trace);
    read_records(replay, &cursor, watcher);
    cursor_close(&cursor);
    replay_note_open_captures(replay);
    replay_nccl_end(replay);
    replay_finish_gpu(replay);
    take_inventory_if_past(replay, replay->moment.kind, UINT64_MAX);
}

static void release(struct replay *replay)
{
    drop_all_holds(replay->process);
    replay_release_streams(replay);
    replay_release_gap(replay);
    ranges_release(&replay->ranges);
    replay_release_memory(replay);
    while (replay->captures.by_id)
        captures_forget(&replay->captures, replay->captures.by_id->key);
    RELEASE(&replay->captures.open);
    RELEASE(&replay->captures.addresses);
    RELEASE(&replay->captures.origins);
}

void process_replay(struct process *process)
{
    struct replay replay = {.process = process, .symbols = &process->symbols};
    read_all(&replay, (struct watcher){0});
    release(&replay);
    /* Without PyTorch's allocator, the nearest figure is what the process took from the driver. */
    if (!process->peak_allocated)
        process->peak_allocated = process->peak_reserved = process->peak_held;
    process->peak_reserved = MAX(process->peak_reserved, process->peak_allocated);
}

/* `replay` says what to look for this time. */
static const struct process *read_again(const struct process *process, struct replay replay, struct watcher watcher)
{
    struct process *again = keep(sizeof *again);
    again->trace = process->trace;
    process_survey(again);
    replay.process = again;
    replay.symbols = &again->symbols;
    read_all(&replay, watcher);
    release(&replay);
    return again;
}

const struct process *process_in_focus(const struct process *process, const number_list *recordings)
{
    return read_again(process, (struct replay){.focus = recordings}, (struct watcher){0});
}

const struct inventory *process_inventory(const struct process *process, struct moment moment)
{
    struct inventory *inventory = keep(sizeof *inventory);
    inventory->process =
        read_again(process, (struct replay){.moment = moment, .inventory = inventory}, (struct watcher){0});
    return inventory;
}

const struct process *process_watch(const struct process *process, struct watcher watcher)
{
    return read_again(process, (struct replay){0}, watcher);
}
