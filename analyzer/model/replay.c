/* The second reading of a trace, which hands each record to the parts of the model that need it. */
#include "process.h"

#include "compare.h"

struct replay {
    struct process *process;
    const struct symbols *symbols;
    struct blocks blocks;
    struct captures captures;
    uint64_t thread, time;
    uint64_t last_other_work; /* the time of the last event that was not part of making a recording */
    uint32_t context;         /* the latest stack that holds a line of the program's */
    bool recorded_in_step, restating;
    struct record_tensor_totals devices[TRACE_MAX_DEVICES];
    uint64_t tensor_bytes, reserved_bytes, driver_bytes, peak_driver_bytes;
};

static void end_step(struct replay *replay, uint64_t step)
{
    struct process *process = replay->process;
    churn_end_step(&process->churn, step, replay->recorded_in_step, &replay->blocks);
    replay->recorded_in_step = false;
    process->kernels.step = step;
    process->steady.last = process->kernels;
    if (!process->steady.begun && 2 * process->launches >= process->steps.launches) {
        process->steady.begun = true;
        process->steady.first = process->kernels;
    }
}

static const struct frame *advance(struct replay *replay, uint32_t stack_id, enum activity activity, uint64_t last_pass)
{
    struct steps *steps = &replay->process->steps;
    const struct frame *stack = frame_of(replay->symbols, stack_id);
    uint64_t step = steps->step, pass = steps->pass;
    steps_advance(steps, stack, activity, last_pass);
    if (!stack->in_cudagraph_trees || activity == ACTIVITY_LAUNCH || steps->pass != pass)
        replay->last_other_work = replay->time;
    if (steps->step != step)
        end_step(replay, step);
    /* backward() allocates its first gradient on the calling thread, just before autograd's threads take over. */
    if (stack->own_frame && !stack->in_backward && activity != ACTIVITY_FREE)
        replay->context = stack_id;
    return stack;
}

static uint32_t context_for(const struct replay *replay, uint32_t stack)
{
    const struct frame *frame = frame_of(replay->symbols, stack);
    return frame->in_backward || !frame->defined ? replay->context : 0;
}

static struct block new_block(const struct replay *replay, uint64_t address, uint64_t size, uint32_t stack)
{
    /* Cudagraph trees also allocate from their pool outside captures: in warm-up, and to restore a checkpoint. */
    bool of_graph =
        frame_of(replay->symbols, stack)->in_cudagraph_trees || (replay->captures.open.count && !replay->restating);
    return (struct block){.key = address,
                          .size = size,
                          .step = replay->process->steps.step,
                          .stack = stack,
                          .of_graph = of_graph,
                          .restated = replay->restating};
}

static void note_allocated(struct replay *replay, const struct block *block)
{
    if (!block->of_graph && !block->restated)
        churn_note_allocation(&replay->process->churn, block, context_for(replay, block->stack));
}

static void note_freed(struct replay *replay, const struct block *block, const struct frame *stack)
{
    captures_note_free(&replay->captures, block);
    if (!block->of_graph && !block->restated)
        churn_note_free(&replay->process->churn, block, replay->process->steps.step, stack->own_frame);
}

static void set_totals(struct replay *replay, uint64_t device, uint64_t allocated, uint64_t reserved)
{
    struct record_tensor_totals *known = &replay->devices[device % TRACE_MAX_DEVICES];
    replay->tensor_bytes += allocated - known->allocated;
    replay->reserved_bytes += reserved - known->reserved;
    *known = (struct record_tensor_totals){device, allocated, reserved};
}

/* A tensor record may be followed by totals that correct it, so peaks are taken before the next one. */
static void take_peaks(struct replay *replay)
{
    replay->process->peak_allocated = MAX(replay->process->peak_allocated, replay->tensor_bytes);
    replay->process->peak_reserved = MAX(replay->process->peak_reserved, replay->reserved_bytes);
}

static void count_tensor_event(struct replay *replay, uint64_t device, int64_t change)
{
    take_peaks(replay);
    const struct record_tensor_totals *known = &replay->devices[device % TRACE_MAX_DEVICES];
    set_totals(replay, device, known->allocated + change, known->reserved);
    replay->process->tensor_events++;
}

static void add_tensor(struct replay *replay, const struct record_tensor_site *site, uint64_t address)
{
    struct block *block = blocks_add_tensor(&replay->blocks, new_block(replay, address, site->size, site->stack));
    bool capturing = !replay->restating && captures_note_allocation(&replay->captures, replay->thread, site->size);
    struct segment *segment = blocks_segment_at(&replay->blocks, address);
    if (segment) {
        segment->has_tensors = true;
        segment->graph_pool |= capturing;
        block->of_graph |= segment->graph_pool;
    }
    note_allocated(replay, block);
}

static void on_tensor_alloc(struct replay *replay, const struct record_tensor_alloc *record)
{
    const struct record_tensor_site *site = site_of(replay->symbols, record->site);
    advance(replay, site->stack, ACTIVITY_ALLOCATE, 0);
    add_tensor(replay, site, record->address);
    count_tensor_event(replay, site->device, site->size);
}

static void on_tensor_free(struct replay *replay, const struct record_tensor_free *record)
{
    const struct record_tensor_site *site = site_of(replay->symbols, record->site);
    const struct frame *stack = advance(replay, site->stack, ACTIVITY_FREE, 0);
    const struct block *block = blocks_remove_tensor(&replay->blocks, record->address);
    if (block)
        note_freed(replay, block, stack);
    count_tensor_event(replay, site->device, -site->size);
}

static bool is_addressable(uint64_t kind)
{
    return kind != MEMORY_RESERVATION && kind != MEMORY_PHYSICAL;
}

/* Where PyTorch reports tensors, the driver's allocations only hold them. Elsewhere they are the program's buffers. */
static bool segments_are_buffers(const struct replay *replay)
{
    return !replay->process->tensor_events;
}

static void add_segment(struct replay *replay, const struct record_live_allocation *record)
{
    if (!is_addressable(record->kind))
        return;
    struct segment *segment =
        blocks_add_segment(&replay->blocks, new_block(replay, record->address, record->size, record->stack));
    segment->by_nccl = record->by_nccl;
    if (record->kind == MEMORY_PINNED_HOST)
        return;
    replay->driver_bytes += record->size;
    replay->peak_driver_bytes = MAX(replay->peak_driver_bytes, replay->driver_bytes);
    if (segments_are_buffers(replay) && !segment->by_nccl) {
        captures_note_allocation(&replay->captures, replay->thread, record->size);
        note_allocated(replay, &segment->block);
    }
}

static void on_allocate(struct replay *replay, const struct record_allocate *record)
{
    advance(replay, record->stack, ACTIVITY_ALLOCATE, 0);
    add_segment(replay, &(struct record_live_allocation){record->kind, record->address, record->size, record->device,
                                                         record->by_nccl, record->stack});
}

static void on_release(struct replay *replay, const struct record_release *record)
{
    const struct frame *stack = advance(replay, record->stack, ACTIVITY_FREE, 0);
    struct block block;
    if (!is_addressable(record->kind) || !blocks_remove_segment(&replay->blocks, record->address, &block) ||
        record->kind == MEMORY_PINNED_HOST)
        return;
    replay->driver_bytes -= MIN(replay->driver_bytes, block.size);
    if (segments_are_buffers(replay))
        note_freed(replay, &block, stack);
}

static void on_capture_begin(struct replay *replay, const struct record_capture_begin *record)
{
    advance(replay, record->stack, ACTIVITY_CAPTURE, 0);
    captures_begin(&replay->captures, (struct capture){.key = record->capture,
                                                       .thread = replay->thread,
                                                       .stall_began = replay->last_other_work,
                                                       .began = replay->time,
                                                       .stack = record->stack,
                                                       .context = context_for(replay, record->stack)});
}

static void on_instantiate(struct replay *replay, const struct record_instantiate *record)
{
    struct process *process = replay->process;
    advance(replay, record->stack, ACTIVITY_CAPTURE, 0);
    if (process->history.recordings.count && record->recording <= LAST(&process->history.recordings)->id)
        return;
    struct recording *recording = keep(sizeof *recording);
    *recording = (struct recording){.id = record->recording,
                                    .body = body_of(&process->bodies, record->body),
                                    .stack = record->stack,
                                    .context = context_for(replay, record->stack),
                                    .time = replay->time - MIN(replay->time, record->microseconds),
                                    .cost = record->microseconds,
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
    history_add(&process->history, recording, replay->symbols, &process->steps);
    captures_find_inputs(&replay->captures, capture, &replay->blocks, recording);
    compare_with_earlier(recording, &replay->blocks);
    replay->recorded_in_step = true;
}

static void on_launch(struct replay *replay, const struct record_launch *record)
{
    struct process *process = replay->process;
    struct recording *recording = history_find(&process->history, record->recording);
    const struct frame *stack =
        advance(replay, record->stack, ACTIVITY_LAUNCH, recording ? recording->last_launch_pass : 0);
    process->launches++;
    process->last_launch_time = replay->time;
    if (!recording)
        return;
    if (!recording->launches && recording->group->by_cudagraph_trees && recording->stall_began)
        recording->stall = MAX(recording->cost, replay->time - MIN(replay->time, recording->stall_began));
    history_note_launch(recording, stack, &process->steps);
    process->kernels.in_graphs += recording->body ? recording->body->kernel_count : 0;
}

static void on_update(struct replay *replay, uint64_t id)
{
    struct recording *recording = history_find(&replay->process->history, id);
    replay->captures.addresses.count = 0;
    replay->process->updates++;
    if (recording)
        recording->updates++;
}

static void on_destroy(struct replay *replay, uint64_t id)
{
    struct recording *recording = history_find(&replay->process->history, id);
    if (recording)
        recording->launches_before_destroy = replay->process->launches;
}

static void on_eager_sample(struct replay *replay, const struct record_eager_sample *record)
{
    struct steady_state *steady = &replay->process->steady;
    uint32_t context = context_for(replay, record->stack);
    uint32_t frame = frame_of(replay->symbols, context ? context : record->stack)->own_frame;
    if (!steady->begun)
        return;
    EXTEND(&steady->eager_by_frame, frame + 1);
    steady->eager_by_frame.items[frame] += record->weight;
}

/* The epoch that follows a gap restates what is alive. */
static void on_gap(struct replay *replay)
{
    blocks_clear(&replay->blocks);
    replay->captures.open.count = replay->captures.addresses.count = 0;
    replay->process->bodies.open_body = NULL;
    replay->process->bodies.open_kernel = NULL;
    replay->driver_bytes = 0;
    replay->restating = true;
}

static void restate(struct replay *replay, const struct record *record)
{
    struct recording *recording;
    if (record->tag == TAG_live_tensor)
        add_tensor(replay, site_of(replay->symbols, record->live_tensor.site), record->live_tensor.address);
    else if (record->tag == TAG_live_allocation)
        add_segment(replay, &record->live_allocation);
    else if (record->tag != TAG_live_executable)
        replay->restating = record->tag <= TAG_epoch_begin || record->tag == TAG_tensor_totals;
    else if ((recording = history_find(&replay->process->history, record->live_executable.recording)))
        recording->launches = record->live_executable.launches;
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

static void replay_record(struct replay *replay, const struct record *record)
{
    struct process *process = replay->process;
    replay->time = record->time;
    if (replay->restating)
        restate(replay, record);
    switch ((int)record->tag) {
    case TAG_tensor_alloc:
        return on_tensor_alloc(replay, &record->tensor_alloc);
    case TAG_tensor_free:
        return on_tensor_free(replay, &record->tensor_free);
    case TAG_tensor_totals:
        return set_totals(replay, record->tensor_totals.device, record->tensor_totals.allocated,
                          record->tensor_totals.reserved);
    case TAG_allocate:
        return on_allocate(replay, &record->allocate);
    case TAG_release:
        return on_release(replay, &record->release);
    case TAG_capture_begin:
        return on_capture_begin(replay, &record->capture_begin);
    case TAG_capture_end:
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
        return on_update(replay, record->update.recording);
    case TAG_node_update:
        return on_update(replay, record->node_update.recording);
    case TAG_executable_destroy:
        return on_destroy(replay, record->executable_destroy.recording);
    case TAG_eager_kernels:
        process->kernels.eager += record->eager_kernels.count;
        return;
    case TAG_eager_sample:
        return on_eager_sample(replay, &record->eager_sample);
    case TAG_collective:
        process->collectives++;
        return;
    case TAG_thread:
        replay->thread = record->thread.id;
        return steps_switch_thread(&process->steps, replay->thread);
    case TAG_epoch_end:
        return on_epoch_end(process, &record->epoch_end);
    case TAG_gap:
        return on_gap(replay);
    default:
        return bodies_read(&process->bodies, replay->symbols, record);
    }
}

void process_replay(struct process *process)
{
    struct replay replay = {.process = process, .symbols = &process->symbols};
    struct cursor cursor = cursor_open(&process->trace);
    for (struct record record; cursor_next(&cursor, &record);)
        replay_record(&replay, &record);
    cursor_close(&cursor);
    take_peaks(&replay);
    if (!process->tensor_events)
        process->peak_allocated = process->peak_reserved = replay.peak_driver_bytes;
    blocks_clear(&replay.blocks);
    while (replay.captures.by_id)
        captures_forget(&replay.captures, replay.captures.by_id->key);
    RELEASE(&replay.captures.open);
    RELEASE(&replay.captures.addresses);
}
