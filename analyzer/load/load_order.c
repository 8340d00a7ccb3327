/* Follows events, waits and replays into the order of the work, and checks what depends on that order. */
#include "handlers.h"

static struct stream *stream_of(struct loader *loader, uint64_t handle, uint64_t device, uint64_t capture)
{
    return order_stream(capture ? &loader->order_in_captures : &loader->order,
                        device ? (device - 1) % TRACE_MAX_DEVICES : ANY_DEVICE, handle);
}

static struct stream_order *order_for(struct loader *loader, uint64_t capture)
{
    return capture ? &loader->order_in_captures : &loader->order;
}

static void on_wait(struct loader *loader, uint64_t device, bool whole_context, uint64_t handle)
{
    if (whole_context)
        order_finish_device(&loader->order, device, loader->process->ledger.now.position);
    else
        order_finish_stream(&loader->order, device, handle, loader->process->ledger.now.position);
}

static void on_pool_copy(struct loader *loader, const struct record_pool_copy *record)
{
    struct process *process = loader->process;
    struct pool_block *block = pool_output_at(&loader->pool_outputs, record->address);
    if (block && !block->freed)
        conflicts_note_copy(&process->pool_conflicts, &loader->replays, block, record->is_source,
                            (struct replay){.site = loader_site(loader, record->stack),
                                            .step = process->steps.step,
                                            .eager_kernels = process->kernels.eager});
}

/* One replay does what the first step would have done. */
static void note_initializations(struct process *process, const struct pool_use *use)
{
    FOR_EACH(output, &use->outputs) {
        if (!(*output)->freed && (*output)->starts_filled && (*output)->is_read_later)
            PUSH(&process->initializations, *output);
    }
}

void load_order_of_launch(struct loader *loader, struct recording *recording, const struct record_launch *record)
{
    struct process *process = loader->process;
    struct mark launch =
        order_add_work(&loader->order, recording->device, record->stream, process->ledger.now.position);
    FOR_EACH(staged, &recording->staged) {
        (*staged)->latest_launch = launch;
        (*staged)->replayed = loader_site(loader, record->stack);
    }
    if (!recording->pool_use || recording->updates)
        return;
    if (recording->launches == 2)
        note_initializations(process, recording->pool_use);
    conflicts_note_replay(&process->pool_conflicts, &loader->replays, &loader->order,
                          (struct replay){recording, launch, loader_site(loader, record->stack), process->steps.step,
                                          process->kernels.eager});
}

bool load_has_finished(struct loader *loader, uint64_t device, uint64_t handle, uint64_t position)
{
    return !position ||
           order_has_finished(&loader->order, (struct mark){order_stream(&loader->order, device, handle), position});
}

bool load_order_record(struct loader *loader, const struct record *record)
{
    const struct record_event_record *recorded = &record->event_record;
    const struct record_event_wait *wait = &record->event_wait;
    switch (record->tag) {
    case TAG_event_record:
        order_record_event(order_for(loader, recorded->capture), recorded->event,
                           stream_of(loader, recorded->stream, recorded->device, recorded->capture));
        return true;
    case TAG_event_wait:
        order_wait_for_event(order_for(loader, wait->capture), wait->event,
                             stream_of(loader, wait->stream, wait->device, wait->capture));
        return true;
    case TAG_event_done:
        order_finish_event(&loader->order, record->event_done.event);
        return true;
    case TAG_synchronized:
        on_wait(loader, ANY_DEVICE, record->synchronized.whole_context, record->synchronized.stream);
        return true;
    case TAG_synchronized_on:
        on_wait(loader, record->synchronized_on.device % TRACE_MAX_DEVICES, record->synchronized_on.whole_context,
                record->synchronized_on.stream);
        return true;
    case TAG_pool_copy:
        on_pool_copy(loader, &record->pool_copy);
        return true;
    default:
        return false;
    }
}

void load_release_order(struct loader *loader)
{
    FOR_EACH(recording, &loader->process->history.recordings) {
        pool_use_release((*recording)->pool_use);
    }
    order_release(&loader->order);
    order_release(&loader->order_in_captures);
    replay_log_release(&loader->replays);
    pool_outputs_release(&loader->pool_outputs);
}
