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

struct timeline_builder {
    struct timeline timeline;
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

static void list_lanes(struct timeline *timeline, const struct process *process)
{
    FOR_EACH(group, &process->history.groups) {
        struct lane lane = {.group = *group, .groups = 1, .recording_count = (*group)->recordings.count};
        FOR_EACH(recording, &(*group)->recordings) {
            lane.replay_count += (*recording)->launches;
        }
        PUSH(&timeline->lanes, lane);
    }
    if (timeline->lanes.count <= MOST_LANES)
        return;
    SORT(&timeline->lanes, by_activity);
    struct lane *shared = &timeline->lanes.items[MOST_LANES - 1];
    for (const struct lane *lane = shared + 1; lane <= &LAST(&timeline->lanes); lane++) {
        shared->groups++;
        shared->recording_count += lane->recording_count;
        shared->replay_count += lane->replay_count;
    }
    timeline->lanes.count = MOST_LANES;
    qsort(timeline->lanes.items, MOST_LANES - 1, sizeof *shared, by_number);
}

/* Half of the points are shared evenly, and half by need. */
static struct spans share_of(size_t points, size_t lanes, uint64_t part, uint64_t whole)
{
    return spans_with_limit(points / 2 / MAX(lanes, 1) +
                            (size_t)((double)points / 2 * MIN(part, whole) / MAX(whole, 1)));
}

static void lay_out_lanes(struct timeline_builder *timeline_builder, const struct process *process, size_t points)
{
    struct timeline *timeline = &timeline_builder->timeline;
    list_lanes(timeline, process);
    size_t lanes = timeline->lanes.count;
    FOR_EACH(group, &process->history.groups) {
        size_t at = 0;
        while (at + 1 < lanes && timeline->lanes.items[at].group != *group)
            at++;
        TABLE_ENSURE(timeline_builder->lanes, (*group)->number)->lane = &timeline->lanes.items[at];
    }
    FOR_EACH(lane, &timeline->lanes) {
        lane->recordings = share_of(points, lanes, lane->recording_count, process->history.recordings.count);
        lane->replays = share_of(points, lanes, lane->replay_count, process->launches);
    }
}

static struct lane *lane_of(struct timeline_builder *timeline_builder, const struct recording *recording)
{
    return TABLE_ENSURE(timeline_builder->lanes, recording->group->number)->lane;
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
static void on_instantiate(struct timeline *timeline, const struct recording *recording)
{
    size_t count = recording ? recording->group->recordings.count : 0;
    if (count < 2 || LAST(&recording->group->recordings) != recording)
        return;
    const struct recording *previous = recording->group->recordings.items[count - 2];
    bool same_nodes = recording->body && previous->body && recording->body->outline == previous->body->outline &&
                      recording->body->nodes.count == previous->body->nodes.count;
    TABLE_ENSURE(timeline->successions, recording->id)->succession =
        (struct succession){previous, same_nodes ? count_other_addresses(&recording->inputs, &previous->inputs) : 0};
}

static void add_step(struct timeline *timeline, struct step_clock step)
{
    if (step.step)
        spans_add(&timeline->steps, step.began, step.ended, step.step);
}

static void after_record(void *state, const struct loader *loader, const struct record *record)
{
    struct timeline_builder *timeline_builder = state;
    struct timeline *timeline = &timeline_builder->timeline;
    const struct recording *recording;
    add_step(timeline, step_clock_follow(&timeline_builder->clock, loader));
    memory_series_follow(&timeline->memory, loader, record);
    markers_follow(&timeline->markers, loader);
    if (record->tag == TAG_instantiate)
        on_instantiate(timeline, history_find(&loader->process->history, record->instantiate.recording));
    else if (record->tag == TAG_collective && !record->collective.capture)
        spans_add(&timeline->collectives, loader->time, loader->time, record->collective.call);
    else if (record->tag == TAG_launch &&
             (recording = history_find(&timeline->process->history, record->launch.recording)))
        spans_add(&lane_of(timeline_builder, recording)->replays, loader->time, loader->time, recording->id);
}

struct timeline timeline_of(const struct process *process, const struct outcome *outcome, size_t points)
{
    struct timeline_builder timeline_builder = {.timeline = {.process = process,
                                                             .steps = spans_with_limit(points),
                                                             .collectives = spans_with_limit(points),
                                                             .memory = memory_series_for(process, 2 * points),
                                                             .markers = markers_for(process, outcome)}};
    struct timeline *timeline = &timeline_builder.timeline;
    lay_out_lanes(&timeline_builder, process, points);
    FOR_EACH(entry, &process->history.recordings) {
        const struct recording *recording = *entry;
        spans_add(&lane_of(&timeline_builder, recording)->recordings, recording->time,
                  recording->time + recording->cost, recording->id);
    }
    process_watch(process, (struct watcher){.after = after_record, .state = &timeline_builder});
    add_step(timeline, timeline_builder.clock);
    markers_finish(&timeline->markers, process);
    HASH_CLEAR(hh, timeline_builder.lanes);
    return *timeline;
}

struct succession succession_of(const struct timeline *timeline, uint64_t recording)
{
    const struct succession_entry *entry = TABLE_FIND(timeline->successions, recording);
    return entry ? entry->succession : (struct succession){0};
}

void timeline_release(struct timeline *timeline)
{
    FOR_EACH(lane, &timeline->lanes) {
        RELEASE(&lane->recordings.list);
        RELEASE(&lane->replays.list);
    }
    RELEASE(&timeline->lanes);
    RELEASE(&timeline->steps.list);
    RELEASE(&timeline->collectives.list);
    RELEASE(&timeline->markers.list);
    memory_series_release(&timeline->memory);
    HASH_CLEAR(hh, timeline->successions);
}
