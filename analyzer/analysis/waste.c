#include "waste.h"

#include "thresholds.h"

static bool is_new_work(const struct recording *recording)
{
    return recording->has_own_inputs || recording->relation >= RELATION_OTHER_INPUT;
}

/* A trial or a benchmark captures work of its own, uses it, and lets go. A job that captures the same work again, on
 * the same tensors, has no such excuse. */
static bool was_made_on_purpose(const struct process *process, const struct recording *recording, bool next_is_new_work)
{
    enum phase_kind phase = recording->phase ? recording->phase->kind : PHASE_LOOP;
    if (is_alive_at_end(process, recording))
        return false;
    return phase == PHASE_BENCHMARK || (phase == PHASE_TRIAL && recording->has_own_inputs) ||
           (is_new_work(recording) && next_is_new_work && recording->launches >= REPLAYS_OF_A_TRIAL);
}

struct group without_paid_recordings(const struct process *process, const struct group *group)
{
    struct group rest = *group;
    rest.recordings = (__typeof__(rest.recordings)){0};
    size_t next_round = 0;
    FOR_EACH(entry, &group->recordings) {
        const struct recording *recording = *entry;
        while (next_round < group->recordings.count &&
               group->recordings.items[next_round]->made.passes <= recording->made.passes + 1)
            next_round++;
        /* One that stays in use beside later ones is part of a cache, which is judged by how it fills. */
        bool stays_in_use = is_alive_at_end(process, recording) && next_round < group->recordings.count &&
                            recording->last_launched.passes > group->recordings.items[next_round]->made.passes + 1;
        /* A new model needs new graphs, whether or not the last one is kept or awaits the collector. */
        uint64_t enough = recording->has_own_model ? REPLAYS_OF_A_TRIAL : REPLAYS_THAT_PAY;
        bool has_paid = recording->launches >= enough && !stays_in_use;
        bool is_last = entry == &LAST(&group->recordings);
        if (!has_paid && !was_made_on_purpose(process, recording, is_last || is_new_work(entry[1])))
            PUSH(&rest.recordings, *entry);
    }
    return rest;
}
