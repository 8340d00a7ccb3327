#include "runs.h"

#include "gate/inconclusive.h"
#include "support/words.h"

static const char *const side_names[SIDES] = {"A", "B"};

const char *sameness_name(enum sameness sameness)
{
    static const char *const names[] = {"differs", "setup-differs", "same", "inconclusive"};
    return names[sameness];
}

static void say_once(string_list *list, const char *text)
{
    FOR_EACH(said, list) {
        if (!strcmp(*said, text))
            return;
    }
    PUSH(list, text);
}

static bool same_subjects(const struct difference *a, const struct difference *b)
{
    if (a->topic != b->topic || a->changes.count != b->changes.count)
        return false;
    uint64_t sums[SIDES] = {0};
    for (size_t i = 0; i < a->changes.count; i++) {
        sums[SIDE_A] += hash_string(a->changes.items[i].subject);
        sums[SIDE_B] += hash_string(b->changes.items[i].subject);
    }
    return a->changes.count ? sums[SIDE_A] == sums[SIDE_B] : !strcmp(a->headline, b->headline);
}

/* Ranks that differ in the same things share one entry, with the figures of the first. */
static void fold(difference_list *all, difference_list *found, struct process *process)
{
    FOR_EACH(difference, found) {
        size_t at = 0;
        while (at < all->count && !same_subjects(&all->items[at], difference))
            at++;
        if (at == all->count) {
            PUSH(all, *difference);
            *difference = (struct difference){0};
        }
        PUSH(&all->items[at].processes, process);
    }
    release_differences(found);
}

static void note_gaps(struct run_comparison *comparison, const struct profile *profile, enum side side)
{
    const struct process *process = profile->process;
    const char *name = side_names[side];
    if (profile->lacks_kernel_names)
        say_once(&comparison->why_inconclusive,
                 format("%s lacks the names of some kernels (an older shim or driver recorded it), "
                        "so those were only counted",
                        name));
    if (process->trace.damage || process->dropped.exists || process->loss || process->trace.header.stop_errno)
        say_once(&comparison->why_inconclusive, format("part of %s was not recorded, or cannot be read", name));
    if (!process->launches && !process->kernels.eager)
        say_once(&comparison->why_inconclusive, format("%s launched no kernel and no graph", name));
}

static void note_steps(struct run_comparison *comparison, const struct profile pair[SIDES])
{
    const struct process *a = pair[SIDE_A].process, *b = pair[SIDE_B].process;
    if (!pair[SIDE_A].window.last)
        say_once(&comparison->notices, "a run has too few steps for a steady one, so whole runs were compared");
    else if (!a->steps.optimizer != !b->steps.optimizer && a->steps.step != b->steps.step)
        say_once(&comparison->notices, format("steps are told by %s in A and by %s in B, so they may not be alike",
                                              steps_source(&a->steps), steps_source(&b->steps)));
}

static void compare_pair(struct run_comparison *comparison, struct process *const processes[SIDES])
{
    bool has_steps = steady_window(processes[SIDE_A]).last && steady_window(processes[SIDE_B]).last;
    struct profile pair[SIDES];
    FOR_EACH_SIDE(side)
    {
        struct compared_run *run = &comparison->runs[side];
        pair[side] = profile_of(processes[side], has_steps ? steady_window(processes[side]) : (struct window){0});
        note_gaps(comparison, &pair[side], side);
        struct amount time = amount_of(pair[side].step_times.items, pair[side].step_times.count);
        run->step_time = time.usual > run->step_time.usual ? time : run->step_time;
        if (!comparison->pairs) {
            run->process = processes[side];
            run->window = pair[side].window;
        }
    }
    comparison->pairs++;
    note_steps(comparison, pair);
    difference_list found = {0};
    compare_graphs(&found, pair);
    compare_kernels(&found, pair);
    compare_collectives(&found, pair);
    compare_memory(&found, pair);
    compare_setup(&found, pair);
    fold(&comparison->differences, &found, processes[SIDE_A]);
    profile_release(&pair[SIDE_A]);
    profile_release(&pair[SIDE_B]);
}

/* Both lists are in the order of ranks. A process with no rank counts as rank 0. */
static void compare_ranks(struct run_comparison *comparison, uint64_t wanted)
{
    const process_list *a = &comparison->runs[SIDE_A].job->processes, *b = &comparison->runs[SIDE_B].job->processes;
    for (size_t at_a = 0, at_b = 0; at_a < a->count && at_b < b->count;) {
        uint64_t rank_a = MAX(a->items[at_a]->rank, 0), rank_b = MAX(b->items[at_b]->rank, 0);
        if (rank_a == rank_b && (wanted == NO_LIMIT || wanted == rank_a))
            compare_pair(comparison, (struct process *[]){a->items[at_a], b->items[at_b]});
        at_a += rank_a <= rank_b;
        at_b += rank_b <= rank_a;
    }
    if (!comparison->pairs && wanted != NO_LIMIT)
        fatal("rank %lu is not in both runs: A holds %s, and B %s", wanted, name_processes(a), name_processes(b));
    if (!comparison->pairs) {
        compare_pair(comparison, (struct process *[]){a->items[0], b->items[0]});
        PUSH(&comparison->notices, format("the runs share no rank, so %s of A was compared with %s of B",
                                          process_name(a->items[0]), process_name(b->items[0])));
    } else if (wanted == NO_LIMIT && comparison->pairs < MAX(a->count, b->count)) {
        PUSH(&comparison->notices,
             format("A holds %s and B %s; only those in both were compared", name_processes(a), name_processes(b)));
    }
}

static const char *name_finding(const struct finding *finding)
{
    const char *rule = rules[finding->rule].name;
    return finding->cause ? format("%s (%s)", rule, finding->cause) : rule;
}

static bool counts(const struct finding *finding, uint64_t rank)
{
    bool concerns_rank = rank == NO_LIMIT;
    FOR_EACH(process, &finding->processes) {
        concerns_rank |= (uint64_t)MAX((*process)->rank, 0) == rank;
    }
    return concerns_rank && finding->severity != SEVERITY_NOTE;
}

static bool has_like(const struct outcome *outcome, const struct finding *wanted, uint64_t rank)
{
    FOR_EACH(finding, &outcome->findings) {
        if (counts(*finding, rank) && !strcmp(name_finding(*finding), name_finding(wanted)))
            return true;
    }
    return false;
}

static void compare_findings(struct run_comparison *comparison, const struct policy *policy, uint64_t rank)
{
    const struct outcome *outcomes[SIDES] = {judge(comparison->runs[SIDE_A].job, policy),
                                             judge(comparison->runs[SIDE_B].job, policy)};
    struct difference difference = {.topic = TOPIC_FINDINGS};
    FOR_EACH_SIDE(side)
    {
        FOR_EACH(finding, &outcomes[side]->findings) {
            if (!counts(*finding, rank) || has_like(outcomes[!side], *finding, rank))
                continue;
            const char *severity = severity_name((*finding)->severity);
            add_change(&difference, format("%s: %s", name_finding(*finding), wording_of(*finding)->headline),
                       side == SIDE_A ? severity : NULL, side == SIDE_B ? severity : NULL);
            difference.headline = "graphwatch check explains these";
        }
    }
    add_difference(&comparison->differences, difference);
}

static int by_importance(const void *a, const void *b)
{
    const struct difference *left = a, *right = b;
    if (left->topic != right->topic || !left->processes.count || !right->processes.count)
        return ORDER(left->topic, right->topic);
    return ORDER(right->processes.count, left->processes.count)
               ?: ORDER(left->processes.items[0]->rank, right->processes.items[0]->rank);
}

static bool step_time_differs(const struct run_comparison *comparison)
{
    const struct compared_run *runs = comparison->runs;
    double tolerance = comparison->differences.count ? TIME_TOLERANCE : TIME_TOLERANCE_ALONE;
    FOR_EACH_SIDE(side)
    {
        if (runs[side].window.last - runs[side].window.first + 1 < STEPS_TO_COMPARE_TIME)
            return false;
    }
    return amounts_differ(runs[SIDE_A].step_time, runs[SIDE_B].step_time, tolerance);
}

static void time_parts(struct compared_run *run)
{
    phase_time_list times = run->process ? time_phases(run->process) : (phase_time_list){0};
    const struct phase_time *time = main_phase_time(&times);
    for (enum spent how = 0; time && how < SPENT_COUNT; how++)
        run->step_parts[how] = in_a_step(time, time->by_way[how]);
    release_phase_times(&times);
}

struct run_comparison compare_runs(const struct compared_run runs[SIDES], const struct policy *policy, uint64_t rank)
{
    struct run_comparison comparison = {.runs = {runs[SIDE_A], runs[SIDE_B]}};
    compare_ranks(&comparison, rank);
    compare_findings(&comparison, policy, rank);
    SORT(&comparison.differences, by_importance);
    time_parts(&comparison.runs[SIDE_A]);
    time_parts(&comparison.runs[SIDE_B]);
    comparison.step_time_differs = step_time_differs(&comparison);
    comparison.verdict = comparison.why_inconclusive.count ? SAMENESS_UNKNOWN : ALL_SAME;
    FOR_EACH(difference, &comparison.differences) {
        comparison.verdict = MIN(comparison.verdict, topic_is_setup(difference->topic) ? SETUP_DIFFERS : WORK_DIFFERS);
    }
    return comparison;
}

void release_comparison(struct run_comparison *comparison)
{
    release_differences(&comparison->differences);
    RELEASE(&comparison->why_inconclusive);
    RELEASE(&comparison->notices);
}
