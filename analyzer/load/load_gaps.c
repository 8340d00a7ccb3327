/* Gets the model across records that are missing: a damaged chunk, or the epochs that the size cap dropped.
 *
 * The next epoch opens with all that is alive. What the model has and that state lacks went away unseen, and the
 * reverse came unseen. What both have keeps its history, and the captured addresses in it. */
#include "estimates.h"
#include "handlers.h"

static void on_progress(struct loader *loader, const struct record_progress *record)
{
    struct process *process = loader->process;
    process->launches = record->launches;
    process->kernels.eager = record->eager_kernels;
    process->tensor_events = record->tensor_events;
    process->collectives = record->collectives;
    if (loader->gap.in_dropped_part)
        estimate_steps(loader);
}

/* ---- What stacks held */

static struct growth_moment moment_of_sample(const struct loader *loader)
{
    const struct steps *steps = &loader->process->steps;
    return (struct growth_moment){steps->step - (steps->step > 0), loader->time, steps->loop};
}

/* PyTorch's segments are no buffers, but hold those. */
static void on_held_by_stack(struct loader *loader, const struct record_held_by_stack *record)
{
    struct request held = request_for(loader->symbols, record->stack, record->bytes, record->device);
    if (!(held.frame->in_torch_allocator && loader->process->has_tensors))
        growth_sample(&loader->process->growth,
                      (struct growth_sample){held.stack, held.device, held.size, record->least, record->rises,
                                             estimate_at(loader, record->first_rise ?: UINT64_MAX).steps,
                                             estimate_at(loader, record->last_rise ?: UINT64_MAX).steps});
}

static void on_stack_ceased(struct loader *loader, const struct record_stack_ceased *record)
{
    struct process *process = loader->process;
    const struct steps *steps = &process->steps;
    const struct frame *stack = frame_of(loader->symbols, record->stack);
    bool made_steps = steps->optimizer  ? stack->optimizer_call
                      : steps->launches ? record->launches_graphs
                                        : stack->model_call;
    if (made_steps)
        PUSH(&process->dropped.loop_ends, estimate_at(loader, record->clock).steps);
}

/* ---- Executables */

static void on_live_executable(struct loader *loader, const struct record_live_executable *record)
{
    struct process *process = loader->process;
    struct recording *recording = history_find(&process->history, record->recording);
    if (!recording)
        return;
    recording->is_restated = true;
    load_nccl_note_launches(loader, recording->id, record->launches - MIN(record->launches, recording->launches));
    if (record->launches <= recording->launches)
        return;
    process->kernels.in_graphs +=
        (record->launches - recording->launches) * (recording->body ? recording->body->kernel_count : 0);
    /* Unless a last_launch follows: one that ran only once did so as it was made, and any other may have run until now.
     */
    recording->launches = record->launches;
    recording->last_launch_pass = record->launches > 1 ? process->steps.pass : recording->pass;
    recording->last_launched = recording->made;
    if (record->launches > 1)
        recording->last_launched =
            later_of(recording->group->rounds,
                     rounds_at(loader, recording->group, (struct rounds){process->steps.step, process->steps.pass}));
    loader->gap.launched_unseen = recording;
}

static void on_last_launch(struct loader *loader, const struct record_last_launch *record)
{
    struct recording *recording = loader->gap.launched_unseen;
    if (!recording || recording->id != record->recording || !loader->gap.in_dropped_part)
        return;
    struct rounds then = estimate_at(loader, record->clock);
    recording->last_launch_pass = MAX(then.passes, recording->pass);
    recording->last_launched = later_of(recording->made, rounds_at(loader, recording->group, then));
}

static void on_live_updates(struct loader *loader, const struct record_live_updates *record)
{
    struct recording *recording = history_find(&loader->process->history, record->recording);
    if (!recording)
        return;
    recording->updated_launches = MIN(recording->launches, record->updates);
    /* Nodes that were switched on or off are not in the digest at all. */
    if (record->updates <= recording->updates && !loader->process->address_checks.by_node)
        return;
    loader->process->updates += record->updates - MIN(record->updates, recording->updates);
    recording->updates = MAX(record->updates, recording->updates);
    load_nccl_note_unknown(loader, recording->id);
    load_lose_contents(loader, recording);
}

/* ---- From the start of a gap to its end */

static void forget_captures(struct loader *loader)
{
    loader->captures.open.count = 0;
    captures_drop_pending(&loader->captures);
    loader->process->bodies.open_body = NULL;
    loader->process->bodies.open_kernel = NULL;
}

static void begin_dropped_part(struct loader *loader)
{
    struct process *process = loader->process;
    process->ledger.lacks_blocks = loader->gap.in_dropped_part = loader->gap.in_digest = true;
    process->dropped = (struct dropped_part){.exists = true, .first_step = process->steps.step, .began = loader->time};
    FOR_EACH(group, &process->history.groups) {
        (*group)->rounds_before_gap = (*group)->rounds;
    }
}

static void on_gap(struct loader *loader, enum gap_kind kind)
{
    loader->gap.is_open = true;
    conflicts_note_gap(&loader->process->pool_conflicts, &loader->replays);
    hazards_note_gap(&loader->process->host_hazards);
    garbage_end_collection(&loader->process->garbage, false);
    loader->restating = false;
    if (kind == GAP_SIZE_CAP)
        return begin_dropped_part(loader);
    loader->process->ledger.lacks_blocks = loader->gap.in_digest = false;
    forget_captures(loader);
    /* Any of them may have been updated, or its memory replaced by a twin, in what was lost. */
    for (size_t i = 0; kind == GAP_DAMAGE && i < loader->process->history.recordings.count; i++)
        load_lose_contents(loader, loader->process->history.recordings.items[i]);
}

static void begin_restating(struct loader *loader)
{
    loader->restating = true;
    load_unconfirm_memory(loader);
    FOR_EACH(recording, &loader->process->history.recordings) {
        (*recording)->is_restated = false;
    }
}

static void finish_restating(struct loader *loader)
{
    struct process *process = loader->process;
    load_sweep_memory(loader);
    FOR_EACH(recording, &process->history.recordings) {
        (*recording)->group->rounds = later_of((*recording)->group->rounds, (*recording)->last_launched);
        if ((*recording)->is_restated || (*recording)->launches_before_destroy != NEVER_DESTROYED)
            continue;
        load_nccl_note_unknown(loader, (*recording)->id);
        load_destroy_executable(loader, (*recording)->id);
    }
    load_deferred_contents(loader);
    if (loader->gap.in_dropped_part) {
        growth_resume(&process->growth, moment_of_sample(loader));
        process->steady.begun = false;
        process->dropped.last_step = process->steps.step;
        process->dropped.last_pass = process->steps.pass;
        process->dropped.ended = loader->time;
    }
    loader->restating = loader->gap.is_open = loader->gap.in_dropped_part = false;
}

static bool is_part_of_state(enum record_tag tag)
{
    enum { DEFINITION, STATE, HISTORY, DETAIL };
    static const uint8_t classes[256] = {
#define RECORD(tag, name, class, fields) [tag] = class,
#include "trace_records.def"
    };
    return classes[tag] <= STATE || tag == TAG_tensor_totals || tag == TAG_device_memory;
}

NOT_INLINED void load_gap_record(struct loader *loader, const struct record *record)
{
    if (record->tag == TAG_gap)
        return on_gap(loader, record->gap);
    if (loader->restating && !is_part_of_state(record->tag))
        return finish_restating(loader);
    if (record->tag == TAG_epoch_begin && !loader->gap.in_digest)
        return begin_restating(loader);
    if (!loader->restating && !loader->gap.in_digest)
        return;
    switch (record->tag) {
    case TAG_progress:
        return on_progress(loader, &record->progress);
    case TAG_held_by_stack:
        return on_held_by_stack(loader, &record->held_by_stack);
    case TAG_stack_ceased:
        return on_stack_ceased(loader, &record->stack_ceased);
    case TAG_holdings_end:
        return growth_end_sample(&loader->process->growth, moment_of_sample(loader));
    case TAG_last_launch:
        return on_last_launch(loader, &record->last_launch);
    case TAG_peaks:
        loader->process->peak_allocated = MAX(loader->process->peak_allocated, record->peaks.allocated);
        loader->process->peak_reserved = MAX(loader->process->peak_reserved, record->peaks.reserved);
        return;
    case TAG_live_executable:
        return on_live_executable(loader, &record->live_executable);
    case TAG_live_updates:
        return on_live_updates(loader, &record->live_updates);
    case TAG_omission:
        loader->process->dropped.omissions |= 1u << record->omission.what % 32;
        return;
    default:
        return;
    }
}
