#include "loops.h"

struct place place_of_recording(const struct process *process, const struct recording *recording)
{
    return place_of_stack(process, recording->stack, recording->context);
}

static int by_id(const void *a, const void *b)
{
    return ORDER((*(const struct recording *const *)a)->id, (*(const struct recording *const *)b)->id);
}

/* Cudagraph trees record all that follows a changed graph again, so their groups share the cause of the first. */
static enum cause cause_in_trees(const struct process *process, enum trend trend)
{
    FOR_EACH(group, &process->history.groups) {
        enum cause cause = (*group)->by_cudagraph_trees && trend_of(process, *group) == trend
                               ? cause_of_group(process, *group)
                               : CAUSE_UNKNOWN;
        if (cause != CAUSE_UNKNOWN)
            return cause;
    }
    return CAUSE_UNKNOWN;
}

static recording_list *recordings_of_loop(loop_list *loops, struct loop wanted)
{
    FOR_EACH(known, loops) {
        if (known->key == wanted.key)
            return &known->recordings;
    }
    PUSH(loops, wanted);
    return &LAST(loops).recordings;
}

loop_list find_loops(const struct process *process, enum trend trend)
{
    loop_list loops = {0};
    enum cause shared_cause = cause_in_trees(process, trend);
    bool trees_go_on = false;
    FOR_EACH(group, &process->history.groups) {
        trees_go_on |= (*group)->by_cudagraph_trees && trend_of(process, *group) == TREND_ONGOING;
    }
    FOR_EACH(entry, &process->history.groups) {
        const struct group *group = *entry;
        bool trees = group->by_cudagraph_trees;
        struct loop loop = {.cause = cause_of_group(process, group), .by_cudagraph_trees = trees};
        if (trees && (loop.cause == CAUSE_UNKNOWN || group->in_backward) && shared_cause != CAUSE_UNKNOWN)
            loop.cause = shared_cause;
        /* While the trees go on recording, a group of theirs that does so less often is part of the same loop. */
        bool drawn_in =
            trees && trees_go_on && loop.cause == shared_cause && is_past_warm_up(process, LAST(&group->recordings));
        if ((drawn_in ? TREND_ONGOING : trend_of(process, group)) != trend ||
            (trees && trees_go_on && trend != TREND_ONGOING))
            continue;
        struct place place = place_of_recording(process, group->recordings.items[0]);
        loop.key = trees ? loop.cause : mix(mix(loop.cause, hash_string(place.file)), place.line);
        recording_list *recordings = recordings_of_loop(&loops, loop);
        FOR_EACH(recording, &group->recordings) {
            PUSH(recordings, *recording);
        }
    }
    FOR_EACH(loop, &loops) {
        SORT(&loop->recordings, by_id);
    }
    return loops;
}
