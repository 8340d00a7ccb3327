#include "history.h"

struct group_entry {
    uint64_t key;
    struct group group;
    UT_hash_handle hh;
};

static int by_id(const void *id, const void *recording)
{
    return ORDER(*(const uint64_t *)id, (*(struct recording *const *)recording)->id);
}

struct recording *history_find(const struct history *history, uint64_t id)
{
    if (id - 1 < history->recordings.count && history->recordings.items[id - 1]->id == id)
        return history->recordings.items[id - 1];
    struct recording **found = history->recordings.count ? bsearch(&id, history->recordings.items,
                                                                   history->recordings.count, sizeof *found, by_id)
                                                         : NULL;
    return found ? *found : NULL;
}

struct captured_size *history_size(struct history *history, const char *name, uint64_t value)
{
    struct captured_size *size = TABLE_ENSURE(history->sizes, mix(hash_string(name), value));
    if (!size->name) {
        size->index = HASH_COUNT(history->sizes) - 1;
        size->name = name;
        size->value = value;
    }
    return size;
}

static struct rounds touch(struct group *group, const struct steps *steps)
{
    group->rounds.steps += !group->rounds.steps || group->last_active.steps != steps->step;
    group->rounds.passes += !group->rounds.passes || group->last_active.passes != steps->pass;
    group->last_active = (struct rounds){steps->step, steps->pass};
    return group->rounds;
}

/* By place, not by contents: when shapes change, libraries change their kernels too. */
static struct group *group_for(struct history *history, const struct recording *recording,
                               const struct symbols *symbols)
{
    const struct frame *stack = frame_of(symbols, recording->stack);
    uint64_t path = frame_of(symbols, recording->context)->own_path;
    uint64_t key =
        mix(mix(mix(stack->own_path, path), history->test), stack->in_backward | recording_is_empty(recording) << 1);
    struct group *group = &TABLE_ENSURE(history->groups_by_site, key)->group;
    if (!group->number) {
        PUSH(&history->groups, group);
        *group = (struct group){.number = history->groups.count,
                                .by_cudagraph_trees = stack->in_cudagraph_trees,
                                .in_backward = stack->in_backward,
                                .in_test = history->test || stack->phase == PHASE_TEST};
    }
    return group;
}

void history_add(struct history *history, struct recording *recording, const struct symbols *symbols,
                 const struct steps *steps)
{
    recording->group = group_for(history, recording, symbols);
    recording->step = MAX(steps->step, !steps_know_start_up(steps));
    recording->pass = steps->pass;
    recording->made = touch(recording->group, steps);
    PUSH(&recording->group->recordings, recording);
    PUSH(&history->recordings, recording);
}

void history_note_inputs(const struct history *history, struct recording *recording, const struct symbols *symbols)
{
    const struct group *group = recording->group;
    uint64_t newest_before =
        group->recordings.count > 1 ? group->recordings.items[group->recordings.count - 2]->newest_block : 0;
    uint64_t known = 0, new = 0, of_new_model = 0;
    FOR_EACH(input, &recording->inputs) {
        known += input->block_serial != 0;
        new += input->block_serial > newest_before;
        of_new_model += input->block_serial > newest_before && frame_of(symbols, input->stack)->builds_model;
    }
    recording->has_own_inputs = 2 * new > known;
    /* A backward pass may hold no weight that can be read, and is captured straight after its forward pass. */
    size_t count = history->recordings.count;
    const struct recording *before = count > 1 ? history->recordings.items[count - 2] : NULL;
    recording->has_own_model =
        recording->has_own_inputs && (of_new_model || (before && before->has_own_model && !before->launches));
}

void history_note_launch(struct recording *recording, const struct frame *stack, const struct steps *steps)
{
    if (!recording->launches++) {
        recording->launching_call = launching_call(stack);
        /* A step is first seen at its launch, so a capture just before that is part of it. */
        if (!steps_are_marked(steps) && steps->pass == recording->pass + 1)
            recording->step = steps->step;
    }
    recording->updated_launches += recording->updates != recording->updates_at_last_launch;
    recording->updates_at_last_launch = recording->updates;
    recording->last_launched = touch(recording->group, steps);
    recording->last_launch_pass = steps->pass;
    if (recording->size && recording->size->last_step != steps->step) {
        recording->size->last_step = steps->step;
        recording->size->steps++;
    }
}
