#include "trend.h"

#include "rate.h"
#include "waste.h"

const char *cause_name(enum cause cause)
{
    return (const char *[]){"unknown", "identical", "moved-input", "shape", "structure"}[cause];
}

const char *trend_name(enum trend trend)
{
    return (const char *[]){"fine", "settled late", "unclear", "not settled"}[trend];
}

/* Micro-batches of one step repeat each other's allocations, so training is judged in steps, and all else in passes. */
static bool counts_steps(const struct process *process, const struct group *group)
{
    return steps_are_marked(&process->steps) && 2 * group->rounds.steps >= process->steps.step;
}

static uint64_t tick_of(const struct process *process, const struct group *group, struct rounds rounds)
{
    return counts_steps(process, group) ? rounds.steps : rounds.passes;
}

bool is_past_warm_up(const struct process *process, const struct recording *recording)
{
    return tick_of(process, recording->group, recording->made) > WARM_UP_TICKS;
}

enum cause cause_of_recording(const struct recording *recording)
{
    switch (recording->relation) {
    case RELATION_IDENTICAL:
        /* Cudagraph trees record a graph again whenever one before it in the step was, so that is no cause. */
        return recording->group->by_cudagraph_trees ? CAUSE_UNKNOWN : CAUSE_IDENTICAL;
    case RELATION_MOVED_INPUT:
    case RELATION_OTHER_INPUT:
        return CAUSE_MOVED_INPUT;
    case RELATION_SCALAR:
    case RELATION_SHAPE:
        return CAUSE_SHAPE;
    case RELATION_STRUCTURE:
        return CAUSE_STRUCTURE;
    default:
        return CAUSE_UNKNOWN;
    }
}

/* Each pass has one vote, cast by its first recording that shows a cause: the later ones follow from it. */
enum cause cause_of_group(const struct process *process, const struct group *group)
{
    uint64_t votes[CAUSE_COUNT] = {0}, other_buffers = 0, voted_in = 0;
    bool any_past_warm_up = is_past_warm_up(process, LAST(&group->recordings));
    FOR_EACH(entry, &group->recordings) {
        const struct recording *recording = *entry;
        enum cause cause = cause_of_recording(recording);
        if (cause == CAUSE_UNKNOWN || recording->made.passes == voted_in ||
            (any_past_warm_up && !is_past_warm_up(process, recording)))
            continue;
        if (recording->relation == RELATION_OTHER_INPUT) {
            other_buffers++;
            continue;
        }
        votes[cause]++;
        voted_in = recording->made.passes;
    }
    enum cause best = CAUSE_UNKNOWN;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        best = votes[cause] > votes[best] ? cause : best;
    return best == CAUSE_UNKNOWN && other_buffers ? CAUSE_MOVED_INPUT : best;
}

bool is_retired(const struct recording *recording)
{
    const struct recording *last = LAST(&recording->group->recordings);
    return recording->last_launched.passes <= last->made.passes;
}

/* An allocator that settles into a long cycle keeps many copies of one graph in use, where one would do. */
static bool is_dead_weight(const struct recording *recording)
{
    bool reallocated = recording->relation == RELATION_MOVED_INPUT;
    FOR_EACH(moved, &recording->moved) {
        reallocated &= moved->old_block_freed;
    }
    return is_retired(recording) || reallocated || recording->relation == RELATION_IDENTICAL;
}

/* The group's own clock runs only while the group is in use, so evaluation now and then does not look like pauses. */
static struct rate own_rate(const struct process *process, const struct group *group)
{
    number_list ticks = {0};
    FOR_EACH(recording, &group->recordings) {
        PUSH(&ticks, tick_of(process, group, (*recording)->made));
    }
    struct rate rate = rate_since_onset(&ticks, tick_of(process, group, group->rounds));
    RELEASE(&ticks);
    return rate;
}

static struct rate rate_in_program(const struct process *process, const struct group *group, bool in_steps)
{
    number_list ticks = {0};
    FOR_EACH(recording, &group->recordings) {
        PUSH(&ticks, in_steps ? (*recording)->step : (*recording)->pass);
    }
    struct rate rate = rate_of(&ticks, in_steps ? process->steps.step : process->steps.pass);
    RELEASE(&ticks);
    return rate;
}

/* Auto-tuning and warm-up loops record until they end, and then the program goes on without them. */
static bool program_moved_on(const struct process *process, const struct group *group)
{
    struct rate rate = rate_in_program(process, group, counts_steps(process, group));
    return rate_has_settled(&rate);
}

/* Whether most of what the first half recorded went unused in the second, as it does not when buckets are added. */
static bool replaces_earlier(const struct process *process, const struct group *group, const struct rate *rate)
{
    uint64_t early = 0, unused = 0;
    FOR_EACH(entry, &group->recordings) {
        const struct recording *recording = *entry;
        uint64_t made = tick_of(process, group, recording->made), middle = rate->origin + rate->length / 2;
        if (made <= rate->origin || made > middle || (rate->early && !is_past_warm_up(process, recording)))
            continue;
        early++;
        unused += tick_of(process, group, recording->last_launched) <= middle;
    }
    return 2 * unused > early;
}

/* Layers that are captured one by one, each with a warm-up replay, look like a loop until the second step. */
static bool may_be_first_step(const struct process *process, const struct group *group)
{
    if (process->steps.from_ranges && group->rounds.steps >= TICKS_TO_JUDGE)
        return false;
    uint64_t passes = 0, other_buffers = 0, pass = 0;
    FOR_EACH(entry, &group->recordings) {
        const struct recording *recording = *entry;
        if (!is_alive_at_end(process, recording) || recording->launches > 1 ||
            recording->relation == RELATION_IDENTICAL)
            return false;
        if (recording->made.passes == pass)
            continue;
        pass = recording->made.passes;
        passes++;
        other_buffers += recording->relation == RELATION_OTHER_INPUT;
    }
    return 2 * other_buffers > passes;
}

/* However much they slow down, these are waste: copies of one graph that differ at most in where the allocator put
 * their inputs, or new graphs that still come so often that they cost more than they save. */
static bool late_ones_are_waste(const struct process *process, const struct group *group, const struct rate *rate)
{
    uint64_t late = 0, copies = 0, hardly_replayed = 0;
    FOR_EACH(entry, &group->recordings) {
        const struct recording *recording = *entry;
        if (tick_of(process, group, recording->made) <= rate->origin + rate->length / 2)
            continue;
        late++;
        copies += recording->relation <= RELATION_MOVED_INPUT;
        hardly_replayed += recording->launches < REPLAYS_OF_A_TRIAL;
    }
    bool are_frequent = rate->late * TICKS_PER_COSTLY_RECORDING >= rate->length / 2;
    return rate->late >= LATE_ADDITIONS && (2 * copies > late || (are_frequent && 2 * hardly_replayed > late));
}

static enum trend trend_while_recording(const struct process *process, const struct group *group,
                                        const struct rate *rate)
{
    if (rate->length < TICKS_TO_JUDGE || may_be_first_step(process, group))
        return TREND_FINE; /* the run as a whole may still be too short */
    enum cause cause = cause_of_group(process, group);
    bool replaces = replaces_earlier(process, group, rate), keeps_rate = rate_is_kept(rate);
    bool repeats = cause == CAUSE_IDENTICAL || (replaces && cause != CAUSE_SHAPE && cause != CAUSE_STRUCTURE);
    bool proven = repeats
                      ? rate->late >= LATE_REPEATS || (rate->bursts >= BURSTS_OF_REPEATS && rate->late && keeps_rate)
                      : rate->late >= (replaces ? LATE_REPLACEMENTS : LATE_ADDITIONS) && keeps_rate;
    if ((proven || late_ones_are_waste(process, group, rate)) && rate_goes_on(rate))
        return TREND_ONGOING;
    return repeats && rate->late && (proven || rate->bursts >= BURSTS_OF_REPEATS - 1) ? TREND_UNCLEAR : TREND_FINE;
}

/* Only recordings made by a loop that then ran on count. Graphs that are warmed up beforehand are meant to wait. */
static bool settled_slowly(const struct process *process, const struct group *group)
{
    struct rate passes = rate_in_program(process, group, false);
    number_list ticks = {0};
    uint64_t dead = 0;
    FOR_EACH(entry, &group->recordings) {
        const struct recording *recording = *entry;
        uint64_t loop_ended = last_pass_of_call(&process->steps, recording->launching_call);
        passes.quiet_tail = loop_ended - MIN(loop_ended, passes.last);
        if (!recording->launches || !rate_is_quiet(&passes))
            continue;
        PUSH(&ticks, steps_are_marked(&process->steps) ? recording->step : recording->made.passes);
        dead += is_dead_weight(recording);
    }
    make_set(&ticks);
    bool slow = ticks.count > SLOW_TICKS && 2 * dead > group->recordings.count;
    RELEASE(&ticks);
    return slow;
}

static bool mostly_in_use(const struct group *group)
{
    uint64_t retired = 0;
    FOR_EACH(recording, &group->recordings) {
        retired += is_retired(*recording);
    }
    return 2 * retired < group->recordings.count;
}

/* The driver refuses an update that changes a graph's structure, so a program that lives by updates must replace its
 * executable now and then. That is healthy, unless it keeps the old ones. */
static bool lives_by_updates(const struct process *process, const struct group *group)
{
    uint64_t updated_launches = 0, alive = 0;
    FOR_EACH(recording, &group->recordings) {
        updated_launches += (*recording)->updated_launches;
        alive += is_alive_at_end(process, *recording);
    }
    return updated_launches >= UPDATES_PER_RECORDING * group->recordings.count &&
           2 * alive <= group->recordings.count + 1;
}

/* Each phase is judged on its own, so a loop that recorded until it ended is no better for what came after it. But
 * auto-tuning and warm-up are meant to, and those make new graphs, where a fault makes the same again. */
static bool ended_as_meant(const struct process *process, const struct group *group)
{
    const struct recording *last = LAST(&group->recordings);
    enum cause cause = cause_of_group(process, group);
    bool only_prepares =
        !last->step || (last->phase && (last->phase->kind == PHASE_WARM_UP || last->phase->kind == PHASE_START_UP));
    bool repeats = cause == CAUSE_IDENTICAL || (cause == CAUSE_MOVED_INPUT && last->relation != RELATION_OTHER_INPUT) ||
                   (cause == CAUSE_UNKNOWN && last->compared_with && last->compared_with->body == last->body);
    bool is_main_work = 100 * group->rounds.passes >= MAIN_LOOP_PERCENT * process->steps.pass;
    bool is_judged = group->in_test || (!only_prepares && (repeats || is_main_work) && !mostly_in_use(group));
    return !is_judged && program_moved_on(process, group);
}

static enum trend trend_of_waste(const struct process *process, const struct group *group)
{
    struct rate rate = own_rate(process, group);
    if (rate_has_settled(&rate) || (rate_is_quiet(&rate) && mostly_in_use(group)) || ended_as_meant(process, group))
        return settled_slowly(process, group) ? TREND_SLOW : TREND_FINE;
    /* Once PyTorch has given up on a function, its calls go on and the group's own clock stands still. */
    if (group->by_cudagraph_trees && program_moved_on(process, group) && settled_slowly(process, group))
        return TREND_SLOW;
    return trend_while_recording(process, group, &rate);
}

enum trend trend_of(const struct process *process, const struct group *group)
{
    struct group waste = without_paid_recordings(process, group);
    enum trend trend =
        waste.recordings.count && !lives_by_updates(process, group) ? trend_of_waste(process, &waste) : TREND_FINE;
    RELEASE(&waste.recordings);
    return trend;
}

/* A test is as long as it is meant to be. */
bool ended_too_soon(const struct process *process)
{
    number_list steps = {0};
    uint64_t in_use = 0, last_pass = process->history.recordings.count ? LAST(&process->history.recordings)->pass : 0;
    FOR_EACH(group, &process->history.groups) {
        struct group waste = without_paid_recordings(process, *group);
        size_t count =
            (*group)->in_test ? 0 : MIN(lives_by_updates(process, *group) ? 1 : SIZE_MAX, waste.recordings.count);
        for (size_t i = 0; i < count; i++) {
            PUSH(&steps, waste.recordings.items[i]->step);
            in_use += waste.recordings.items[i]->last_launch_pass > last_pass + 1;
        }
        RELEASE(&waste.recordings);
    }
    size_t recordings = steps.count;
    struct rate rate = rate_of(&steps, process->steps.step);
    RELEASE(&steps);
    if (!recordings || rate_has_settled(&rate) || (rate_is_quiet(&rate) && 2 * in_use > recordings))
        return false;
    return rate.length < TICKS_TO_JUDGE ||
           (rate.late >= UNSETTLED_STEPS && 100 * rate.late >= UNSETTLED_PERCENT * (rate.length / 2));
}

uint64_t steps_needed(const struct process *process, const struct recording *last)
{
    return MAX(2 * (uint64_t)TICKS_TO_JUDGE, 3 * MAX(last->step, process->steps.step / 2));
}
