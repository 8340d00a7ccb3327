/* Hands each record to the parts of the model that need it. */
#include "second_pass.h"

#include "first_pass.h"
#include "handlers.h"

static void on_eager_sample(struct loader *loader, const struct record_eager_sample *record)
{
    struct steady_state *steady = &loader->process->steady;
    const struct frame *stack = frame_of(loader->symbols, record->stack);
    if (!stack->in_compiler)
        stack = frame_of(loader->symbols, loader_context(loader, record->stack) ?: record->stack);
    uint32_t frame = stack->own_frame || stack->in_compiler ? stack->id : 0;
    if (!steady->begun)
        return;
    EXTEND(&steady->eager_by_frame, frame + 1);
    steady->eager_by_frame.items[frame] += record->weight;
}

static void drop_all_addresses(struct process *process)
{
    FOR_EACH(recording, &process->history.recordings) {
        addresses_drop(*recording, ALL_NODES);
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

static void load_other_record(struct loader *loader, const struct record *record)
{
    struct process *process = loader->process;
    follow_ranges(loader, record);
    load_habit_record(loader, record);
    if (load_memory_record(loader, record) || load_shortage_record(loader, record) || load_gpu_record(loader, record) ||
        load_failure_record(loader, record) || load_names_record(loader, record) ||
        load_resource_record(loader, record) || load_order_record(loader, record))
        return;
    switch ((int)record->tag) {
    case TAG_eager_kernels:
        process->kernels.eager += record->eager_kernels.count;
        conflicts_note_kernels(&process->pool_conflicts, &loader->replays);
        return steps_note_kernels(&process->steps);
    case TAG_eager_sample:
        return on_eager_sample(loader, &record->eager_sample);
    case TAG_thread:
        loader->thread = record->thread.id;
        return steps_switch_thread(&process->steps, loader->thread);
    case TAG_epoch_end:
        return on_epoch_end(process, &record->epoch_end);
    case TAG_tensor_site: /* ids are used again */
        return symbols_define(&process->symbols, record);
    default:
        return load_graph_record(loader, record);
    }
}

static void load_record(struct loader *loader, const struct record *record)
{
    if (loader->gap.is_open || record->tag == TAG_gap)
        load_gap_record(loader, record);
    if (record->tag == TAG_tensor_alloc)
        load_tensor_alloc(loader, record->tensor_alloc.site, record->tensor_alloc.address);
    else if (record->tag == TAG_tensor_free)
        load_tensor_free(loader, record->tensor_free.site, record->tensor_free.address);
    else
        load_other_record(loader, record);
}

static void note_final_usage(struct ledger *ledger)
{
    FOR_EACH_DEVICE(device, ledger) {
        ledger_begin(ledger, device);
        device->final = ledger_usage(ledger, device);
        ledger_note_fullest(device, &device->final);
    }
}

static void take_inventory_if_due(struct loader *loader, const struct record *record)
{
    take_inventory_if_past(loader, AT_POSITION, loader->process->ledger.now.position + 1);
    take_inventory_if_past(loader, AT_TIME, record->time);
}

static void note_end_of_work(struct loader *loader)
{
    struct process *process = loader->process;
    if (process->ledger.now.position == process->last_work)
        growth_note_last_work(&process->growth, &process->symbols);
    if (process->ledger.now.position == process->last_event) {
        note_final_usage(&process->ledger);
        take_inventory_if_past(loader, AT_STEP, UINT64_MAX);
    }
}

static void tick(struct loader *loader, struct clock *now, uint64_t time)
{
    now->position++;
    now->time = loader->time = MAX(loader->time, time);
}

/* How many records come before the next that note_end_of_work must see. */
static size_t plain_records_ahead(const struct process *process)
{
    uint64_t next = process->ledger.now.position + 1;
    return MIN(MIN(process->last_work - next, process->last_event - next), TENSOR_RUN_LENGTH);
}

static CALLEES_INLINED NOT_INLINED void read_tensors(struct loader *loader, struct cursor *cursor)
{
    enum { LOOK_AHEAD = 4 };
    struct tensor_event events[TENSOR_RUN_LENGTH];
    struct process *process = loader->process;
    for (size_t count; (count = cursor_next_tensors(cursor, events, plain_records_ahead(process)));) {
        for (const struct tensor_event *event = events; event < events + count; event++) {
            if (event + LOOK_AHEAD < events + count)
                blocks_expect(&loader->blocks, event[LOOK_AHEAD].address);
            tick(loader, &process->ledger.now, event->time);
            if (event->is_free)
                load_tensor_free(loader, event->site, event->address);
            else
                load_tensor_alloc(loader, event->site, event->address);
        }
    }
}

static void read_records(struct loader *loader, struct cursor *cursor, struct watcher watcher)
{
    struct process *process = loader->process;
    struct clock *now = &process->ledger.now;
    for (struct record record; cursor_next(cursor, &record);) {
        if (loader->inventory)
            take_inventory_if_due(loader, &record);
        tick(loader, now, record.time);
        load_record(loader, &record);
        if (loader->nccl)
            load_nccl_record(loader, &record);
        if (watcher.after)
            watcher.after(watcher.state, loader, &record);
        if (now->position == process->last_work || now->position == process->last_event)
            note_end_of_work(loader);
        if (!loader->inventory && !watcher.after && !loader->gap.is_open)
            read_tensors(loader, cursor);
    }
}

static void read_all(struct loader *loader, struct watcher watcher)
{
    struct process *process = loader->process;
    process->ledger.now = (struct clock){.step = process->steps.step};
    load_nccl_begin(loader);
    struct cursor cursor = cursor_open(&process->trace);
    read_records(loader, &cursor, watcher);
    cursor_close(&cursor);
    phases_finish(&process->phases, process->duration);
    load_note_open_captures(loader);
    load_nccl_end(loader);
    load_finish_gpu(loader);
    take_inventory_if_past(loader, loader->moment.kind, UINT64_MAX);
}

static void release(struct loader *loader)
{
    drop_all_addresses(loader->process);
    load_release_order(loader);
    load_release_gap(loader);
    ranges_release(&loader->ranges);
    load_release_memory(loader);
    garbage_end_collection(&loader->process->garbage, false);
    HASH_CLEAR(hh, loader->made_streams);
    while (loader->captures.by_id)
        captures_forget(&loader->captures, loader->captures.by_id->key);
    RELEASE(&loader->captures.open);
    captures_release_pending(&loader->captures);
}

void load_second_pass(struct process *process)
{
    struct loader loader = {.process = process, .symbols = &process->symbols};
    read_all(&loader, (struct watcher){0});
    release(&loader);
    /* Without PyTorch's allocator, the nearest figure is what the process took from the driver. */
    if (!process->peak_allocated)
        process->peak_allocated = process->peak_reserved = process->peak_held;
    process->peak_reserved = MAX(process->peak_reserved, process->peak_allocated);
}

/* `replay` says what to look for this time. */
static const struct process *read_again(const struct process *process, struct loader loader, struct watcher watcher)
{
    struct process *again = keep(sizeof *again);
    again->trace = process->trace;
    load_first_pass(again);
    again->rank = process->rank;
    again->world_size = process->world_size;
    loader.process = again;
    loader.symbols = &again->symbols;
    read_all(&loader, watcher);
    release(&loader);
    return again;
}

const struct process *process_in_focus(const struct process *process, const number_list *recordings)
{
    return read_again(process, (struct loader){.focus = recordings}, (struct watcher){0});
}

const struct inventory *process_inventory(const struct process *process, struct moment moment)
{
    struct inventory *inventory = keep(sizeof *inventory);
    inventory->process =
        read_again(process, (struct loader){.moment = moment, .inventory = inventory}, (struct watcher){0});
    inventory->symbols = &inventory->process->symbols;
    return inventory;
}

const struct process *process_watch(const struct process *process, struct watcher watcher)
{
    return read_again(process, (struct loader){0}, watcher);
}
