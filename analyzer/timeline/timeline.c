#include "timeline.h"

#include "load/second_pass.h"
#include "step_clock.h"

enum { MOST_LANES = 16 };

struct succession_entry {
    uint64_t key;
    struct succession succession;
    UT_hash_handle hh;
};

struct lane_entry {
    uint64_t key;
    struct lane *lane;
    UT_hash_handle hh;
};

struct chronicler {
    struct chronicle chronicle;
    struct lane_entry *lanes; /* by the group's number */
    struct step_clock clock;
};

static int by_activity(const void *a, const void *b)
{
    const struct lane *left = a, *right = b;
    return ORDER(right->recording_count, left->recording_count) ?: ORDER(right->replay_count, left->replay_count)
               ?: ORDER(left->group->number, right->group->number);
}

static int by_number(const void *a, const void *b)
{
    return ORDER(((const struct lane *)a)->group->number, ((const struct lane *)b)->group->number);
}

static void list_lanes(struct chronicle *chronicle, const struct process *process)
{
    FOR_EACH(group, &process->history.groups) {
        struct lane lane = {.group = *group, .groups = 1, .recording_count = (*group)->recordings.count};
        FOR_EACH(recording, &(*group)->recordings) {
            lane.replay_count += (*recording)->launches;
        }
        PUSH(&chronicle->lanes, lane);
    }
    if (chronicle->lanes.count <= MOST_LANES)
        return;
    SORT(&chronicle->lanes, by_activity);
    struct lane *shared = &chronicle->lanes.items[MOST_LANES - 1];
    for (const struct lane *lane = shared + 1; lane <= &LAST(&chronicle->lanes); lane++) {
        shared->groups++;
        shared->recording_count += lane->recording_count;
        shared->replay_count += lane->replay_count;
    }
    chronicle->lanes.count = MOST_LANES;
    qsort(chronicle->lanes.items, MOST_LANES - 1, sizeof *shared, by_number);
}

/* Half of the points are shared evenly, and half by need. */
static struct spans share_of(size_t points, size_t lanes, uint64_t part, uint64_t whole)
{
    return spans_with_limit(points / 2 / MAX(lanes, 1) +
                            (size_t)((double)points / 2 * MIN(part, whole) / MAX(whole, 1)));
}

static void lay_out_lanes(struct chronicler *chronicler, const struct process *process, size_t points)
{
    struct chronicle *chronicle = &chronicler->chronicle;
    list_lanes(chronicle, process);
    size_t lanes = chronicle->lanes.count;
    FOR_EACH(group, &process->history.groups) {
        size_t at = 0;
        while (at + 1 < lanes && chronicle->lanes.items[at].group != *group)
            at++;
        TABLE_ENSURE(chronicler->lanes, (*group)->number)->lane = &chronicle->lanes.items[at];
    }
    FOR_EACH(lane, &chronicle->lanes) {
        lane->recordings = share_of(points, lanes, lane->recording_count, process->history.recordings.count);
        lane->replays = share_of(points, lanes, lane->replay_count, process->launches);
    }
}

static struct lane *lane_of(struct chronicler *chronicler, const struct recording *recording)
{
    return TABLE_ENSURE(chronicler->lanes, recording->group->number)->lane;
}

static uint64_t count_other_addresses(const input_list *inputs, const input_list *earlier)
{
    uint64_t count = 0;
    size_t at = 0;
    FOR_EACH(input, inputs) {
        while (at < earlier->count &&
               (ORDER(earlier->items[at].node, input->node) ?: ORDER(earlier->items[at].offset, input->offset)) < 0)
            at++;
        const struct input *old = at < earlier->count ? &earlier->items[at] : NULL;
        count += old && old->node == input->node && old->offset == input->offset && old->address != input->address;
    }
    return count;
}

/* Its inputs, and those of the one before, are known only now. */
static void on_instantiate(struct chronicle *chronicle, const struct recording *recording)
{
    size_t count = recording ? recording->group->recordings.count : 0;
    if (count < 2 || LAST(&recording->group->recordings) != recording)
        return;
    const struct recording *previous = recording->group->recordings.items[count - 2];
    bool same_nodes = recording->body && previous->body && recording->body->outline == previous->body->outline &&
                      recording->body->nodes.count == previous->body->nodes.count;
    TABLE_ENSURE(chronicle->successions, recording->id)->succession =
        (struct succession){previous, same_nodes ? count_other_addresses(&recording->inputs, &previous->inputs) : 0};
}

static void add_step(struct chronicle *chronicle, struct step_clock step)
{
    if (step.step)
        spans_add(&chronicle->steps, step.began, step.ended, step.step);
}

static void after_record(void *state, const struct replay *replay, const struct record *record)
{
    struct chronicler *chronicler = state;
    struct chronicle *chronicle = &chronicler->chronicle;
    const struct recording *recording;
    add_step(chronicle, step_clock_follow(&chronicler->clock, replay));
    courses_follow(&chronicle->memory, replay, record);
    incidents_follow(&chronicle->incidents, replay);
    if (record->tag == TAG_instantiate)
        on_instantiate(chronicle, history_find(&replay->process->history, record->instantiate.recording));
    else if (record->tag == TAG_collective && !record->collective.capture)
        spans_add(&chronicle->collectives, replay->time, replay->time, record->collective.call);
    else if (record->tag == TAG_launch &&
             (recording = history_find(&chronicle->process->history, record->launch.recording)))
        spans_add(&lane_of(chronicler, recording)->replays, replay->time, replay->time, recording->id);
}

struct chronicle chronicle_of(const struct process *process, const struct outcome *outcome, size_t points)
{
    struct chronicler chronicler = {.chronicle = {.process = process,
                                                  .steps = spans_with_limit(points),
                                                  .collectives = spans_with_limit(points),
                                                  .memory = courses_for(process, 2 * points),
                                                  .incidents = incidents_for(process, outcome)}};
    struct chronicle *chronicle = &chronicler.chronicle;
    lay_out_lanes(&chronicler, process, points);
    FOR_EACH(entry, &process->history.recordings) {
        const struct recording *recording = *entry;
        spans_add(&lane_of(&chronicler, recording)->recordings, recording->time, recording->time + recording->cost,
                  recording->id);
    }
    process_watch(process, (struct watcher){.after = after_record, .state = &chronicler});
    add_step(chronicle, chronicler.clock);
    incidents_finish(&chronicle->incidents, process);
    HASH_CLEAR(hh, chronicler.lanes);
    return *chronicle;
}

struct succession succession_of(const struct chronicle *chronicle, uint64_t recording)
{
    const struct succession_entry *entry = TABLE_FIND(chronicle->successions, recording);
    return entry ? entry->succession : (struct succession){0};
}

void chronicle_release(struct chronicle *chronicle)
{
    FOR_EACH(lane, &chronicle->lanes) {
        RELEASE(&lane->recordings.list);
        RELEASE(&lane->replays.list);
    }
    RELEASE(&chronicle->lanes);
    RELEASE(&chronicle->steps.list);
    RELEASE(&chronicle->collectives.list);
    RELEASE(&chronicle->incidents.list);
    courses_release(&chronicle->memory);
    HASH_CLEAR(hh, chronicle->successions);
}
