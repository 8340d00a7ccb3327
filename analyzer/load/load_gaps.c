/* Gets the model across records that are missing: a damaged chunk, or the epochs that the size cap dropped.
 *
 * The next epoch opens with all that is alive. What the model has and that state lacks went away unseen, and the
 * reverse came unseen. What both have keeps its history, and the holds on it. */
#include "loader.h"

/* What a recording was given while its memory could not be known. */
struct deferred {
    uint64_t key;
    struct captures pending;
    struct capture capture;
    UT_hash_handle hh;
};

static void discard_deferred(struct replay *replay, uint64_t id)
{
    struct deferred *deferred = TABLE_FIND(replay->gap.deferred, id);
    if (!deferred)
        return;
    HASH_DEL(replay->gap.deferred, deferred);
    RELEASE(&deferred->pending.addresses);
    RELEASE(&deferred->pending.origins);
    RELEASE(&deferred->capture.collective_buffers);
}

void replay_lose_contents(struct replay *replay, struct recording *recording)
{
    discard_deferred(replay, recording->id);
    holds_drop(recording, ALL_NODES);
    captures_drop_pending(&replay->captures);
    recording->lacks_addresses = true;
}

static void trade_pending(struct captures *a, struct captures *b)
{
    struct captures was = *a;
    a->addresses = b->addresses;
    a->origins = b->origins;
    b->addresses = was.addresses;
    b->origins = was.origins;
}

void replay_defer_contents(struct replay *replay, struct recording *recording, const struct capture *capture)
{
    discard_deferred(replay, recording->id);
    if ((recording->lacks_addresses = !recording->current_body))
        return captures_drop_pending(&replay->captures);
    struct deferred *deferred = TABLE_ENSURE(replay->gap.deferred, recording->id);
    trade_pending(&deferred->pending, &replay->captures);
    deferred->capture = (struct capture){.stack = recording->stack, .context = recording->context};
    for (size_t i = 0; capture && i < capture->collective_buffers.count; i++)
        PUSH(&deferred->capture.collective_buffers, capture->collective_buffers.items[i]);
}

static void take_deferred(struct replay *replay)
{
    while (replay->gap.deferred) {
        struct deferred *deferred = replay->gap.deferred;
        struct recording *recording = history_find(&replay->process->history, deferred->key);
        if (recording->launches_before_destroy == NEVER_DESTROYED) {
            trade_pending(&deferred->pending, &replay->captures);
            input_list inputs = replay_take_contents(replay, recording, &deferred->capture, recording->current_body,
                                                     NULL, recording->stack);
            RELEASE(&inputs);
        }
        discard_deferred(replay, deferred->key);
    }
}

/* ---- Steps. The shim knows none, so those that were dropped are reckoned at the pace of the last that were seen. */

static struct milestone milestone_of(const struct process *process)
{
    return (struct milestone){process->launches + process->tensor_events + process->collectives, process->kernels.eager,
                              process->steps.step, process->steps.pass};
}

void replay_note_pace(struct replay *replay)
{
    uint64_t step = replay->process->steps.step;
    if (replay->gap.is_thinned)
        return;
    replay->gap.last_seen = milestone_of(replay->process);
    if (!(step & (step - 1))) {
        replay->gap.milestones[0] = replay->gap.milestones[1];
        replay->gap.milestones[1] = replay->gap.last_seen;
    }
}

static uint64_t scaled(uint64_t value, uint64_t numerator, uint64_t denominator)
{
    return denominator ? (uint64_t)MIN((double)value * (double)numerator / (double)denominator + 0.5, 1e15) : 0;
}

static uint64_t work_between(struct milestone from, struct milestone to, bool by_kernels)
{
    return by_kernels ? to.kernels - MIN(to.kernels, from.kernels) : to.events - MIN(to.events, from.events);
}

/* How many have begun within the work, at the pace of `count` to `known_work`. One begins with its first event. */
static uint64_t begun_within(uint64_t work, uint64_t count, uint64_t known_work)
{
    return work && known_work ? (uint64_t)MIN((double)(work - 1) * (double)count / (double)known_work, 1e15) : 0;
}

static void reckon_steps(struct replay *replay)
{
    struct process *process = replay->process;
    struct steps *steps = &process->steps;
    struct milestone from = replay->gap.milestones[0], last = replay->gap.last_seen, now = milestone_of(process);
    /* Kernels are written in lumps, so their count at the start of a step is rough. */
    bool by_kernels = last.events <= from.events;
    uint64_t work = work_between(last, now, by_kernels), known_work = work_between(from, last, by_kernels);
    uint64_t step = MAX(steps->step, last.step + begun_within(work, last.step - from.step, known_work));
    uint64_t pass = MAX(steps->pass, last.pass + begun_within(work, last.pass - from.pass, known_work));
    if (step == steps->step && pass == steps->pass)
        return;
    /* Groups that were in use go on being so, as often as they were. */
    FOR_EACH(entry, &process->history.groups) {
        struct group *group = *entry;
        if (group->rounds_before_gap.passes)
            group->rounds =
                (struct rounds){MAX(group->rounds.steps, scaled(group->rounds_before_gap.steps, step, last.step)),
                                MAX(group->rounds.passes, scaled(group->rounds_before_gap.passes, pass, last.pass))};
    }
    steps_skip_to(steps, process->ledger.now.step = step, pass);
}

static void on_progress(struct replay *replay, const struct record_progress *record)
{
    struct process *process = replay->process;
    process->launches = record->launches;
    process->kernels.eager = record->eager_kernels;
    process->tensor_events = record->tensor_events;
    process->collectives = record->collectives;
    if (replay->gap.is_thinned)
        reckon_steps(replay);
}

/* ---- Executables */

static void on_live_executable(struct replay *replay, const struct record_live_executable *record)
{
    struct process *process = replay->process;
    struct recording *recording = history_find(&process->history, record->recording);
    if (!recording)
        return;
    recording->is_restated = true;
    replay_nccl_note_launches(replay, recording->id, record->launches - MIN(record->launches, recording->launches));
    if (record->launches <= recording->launches)
        return;
    process->kernels.in_graphs +=
        (record->launches - recording->launches) * (recording->body ? recording->body->kernel_count : 0);
    /* One that ran only once did so as it was made. Any other may have run until now. */
    recording->last_launched = record->launches > 1 ? recording->group->rounds : recording->made;
    recording->last_launch_pass = record->launches > 1 ? process->steps.pass : recording->pass;
    recording->launches = record->launches;
}

static void on_live_updates(struct replay *replay, const struct record_live_updates *record)
{
    struct recording *recording = history_find(&replay->process->history, record->recording);
    if (!recording)
        return;
    recording->updated_launches = MIN(recording->launches, record->updates);
    /* Nodes that were switched on or off are not in the digest at all. */
    if (record->updates <= recording->updates && !replay->process->holds.by_node)
        return;
    replay->process->updates += record->updates - MIN(record->updates, recording->updates);
    recording->updates = MAX(record->updates, recording->updates);
    replay_nccl_note_unknown(replay, recording->id);
    replay_lose_contents(replay, recording);
}

/* ---- The course of a gap */

static void forget_captures(struct replay *replay)
{
    replay->captures.open.count = 0;
    captures_drop_pending(&replay->captures);
    replay->process->bodies.open_body = NULL;
    replay->process->bodies.open_kernel = NULL;
}

static void begin_thinned(struct replay *replay)
{
    struct process *process = replay->process;
    process->ledger.lacks_blocks = replay->gap.is_thinned = replay->gap.in_digest = true;
    process->thinned = (struct thinned){.exists = true, .first_step = process->steps.step, .began = replay->time};
    FOR_EACH(group, &process->history.groups) {
        if ((*group)->last_active.passes >= replay->gap.milestones[0].pass)
            (*group)->rounds_before_gap = (*group)->rounds;
    }
}

static void on_gap(struct replay *replay, enum gap_kind kind)
{
    replay->gap.is_open = true;
    replay->restating = false;
    if (kind == GAP_THINNED)
        return begin_thinned(replay);
    replay->process->ledger.lacks_blocks = replay->gap.in_digest = false;
    forget_captures(replay);
    /* Any of them may have been updated, or its memory replaced by a twin, in what was lost. */
    for (size_t i = 0; kind == GAP_DAMAGE && i < replay->process->history.recordings.count; i++)
        replay_lose_contents(replay, replay->process->history.recordings.items[i]);
}

static void begin_restating(struct replay *replay)
{
    replay->restating = true;
    replay_doubt_memory(replay);
    FOR_EACH(recording, &replay->process->history.recordings) {
        (*recording)->is_restated = false;
    }
}

static void finish_restating(struct replay *replay)
{
    struct process *process = replay->process;
    replay_sweep_memory(replay);
    FOR_EACH(recording, &process->history.recordings) {
        if ((*recording)->is_restated || (*recording)->launches_before_destroy != NEVER_DESTROYED)
            continue;
        replay_nccl_note_unknown(replay, (*recording)->id);
        replay_destroy(replay, (*recording)->id);
    }
    take_deferred(replay);
    if (replay->gap.is_thinned) {
        growth_restart(&process->growth);
        process->steady.begun = false;
        process->thinned.last_step = process->steps.step;
        process->thinned.last_pass = process->steps.pass;
        process->thinned.ended = replay->time;
    }
    replay->restating = replay->gap.is_open = replay->gap.is_thinned = false;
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

NOT_INLINED void replay_gap_record(struct replay *replay, const struct record *record)
{
    if (record->tag == TAG_gap)
        return on_gap(replay, record->gap);
    if (replay->restating && !is_part_of_state(record->tag))
        return finish_restating(replay);
    if (record->tag == TAG_epoch_begin && !replay->gap.in_digest)
        return begin_restating(replay);
    if (!replay->restating && !replay->gap.in_digest)
        return;
    switch (record->tag) {
    case TAG_progress:
        return on_progress(replay, &record->progress);
    case TAG_peaks:
        replay->process->peak_allocated = MAX(replay->process->peak_allocated, record->peaks.allocated);
        replay->process->peak_reserved = MAX(replay->process->peak_reserved, record->peaks.reserved);
        return;
    case TAG_live_executable:
        return on_live_executable(replay, &record->live_executable);
    case TAG_live_updates:
        return on_live_updates(replay, &record->live_updates);
    case TAG_omission:
        replay->process->thinned.omissions |= 1u << record->omission.what % 32;
        return;
    default:
        return;
    }
}

void replay_release_gap(struct replay *replay)
{
    while (replay->gap.deferred)
        discard_deferred(replay, replay->gap.deferred->key);
}
