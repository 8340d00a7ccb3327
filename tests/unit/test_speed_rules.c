#include "unit.h"

#include "analyzer/rules/speed/input_wait.c"
#include "made_up.h"

static struct process *with_steps(uint64_t steps, uint64_t microseconds)
{
    struct process *process = new_process();
    for (uint64_t step = 1; step <= steps; step++)
        step_log_end_step(&process->step_log, step * microseconds, (struct work_so_far){0});
    process->steps.step = steps;
    return process;
}

static struct process *in_each_step(struct process *process, enum habit_kind kind, uint64_t count)
{
    for (uint64_t step = 1; step <= process->steps.step; step++)
        step_log_note(&process->step_log, kind, (struct site){1, 0}, step, count);
    return process;
}

static bool waits_are_noted(uint64_t steps, uint64_t microseconds, uint64_t waits)
{
    return finding_by(&host_sync_rule, in_each_step(with_steps(steps, microseconds), HABIT_WAIT, waits), NULL);
}

static bool frees_are_noted(uint64_t microseconds)
{
    return finding_by(&allocator_churn_rule, in_each_step(with_steps(20, microseconds), HABIT_DRIVER_RELEASE, 9), NULL);
}

static bool replays_are_noted(uint64_t microseconds, size_t nodes)
{
    struct process *process = with_steps(20, microseconds);
    struct body body = {.nodes.count = nodes};
    struct group group = {0};
    struct recording recording = {.launches = 180, .body = &body, .group = &group, .stack = 1};
    PUSH(&group.recordings, &recording);
    PUSH(&process->history.groups, &group);
    bool is_noted = finding_by(&tiny_graphs_rule, process, NULL);
    RELEASE(&group.recordings);
    return is_noted;
}

/* Shares are rounded, so 4.5% counts. */
TEST(a_habit_is_noted_once_it_costs_a_twentieth_of_the_step)
{
    EITHER_SIDE(STEPS_TO_JUDGE_SPEED, waits_are_noted(10, 1000, 9), waits_are_noted(9, 1000, 9));
    EITHER_SIDE(MANY_IN_A_STEP, waits_are_noted(20, 1000, 8), waits_are_noted(20, 1000, 7));
    EITHER_SIDE(NOTABLE_PERCENT + ROUND_TRIP_MICROSECONDS, waits_are_noted(20, 5000, 9), waits_are_noted(20, 5001, 9));
    EITHER_SIDE(DRIVER_CALL_MICROSECONDS, frees_are_noted(20000), frees_are_noted(20001));
    EITHER_SIDE(REPLAY_MICROSECONDS, replays_are_noted(1600, 1), replays_are_noted(1601, 1));
    EITHER_SIDE(TINY_GRAPH_NODES, replays_are_noted(100, 3), replays_are_noted(100, 4));
}

static bool is_data_wait(uint64_t waited, uint64_t step)
{
    return data_wait_is_notable(&(struct phase_time){.steps = 1, .microseconds = step, .by_way[SPENT_DATA] = waited});
}

static bool samples_speak_for_data(uint64_t samples)
{
    struct process *process = in_each_step(with_steps(samples, 1), HABIT_IDLE, 1);
    process->symbols.frames.items[1].data_call = 2;
    return is_seen_in_loaders(process);
}

TEST(a_wait_for_data_must_be_long_and_seen_often)
{
    EITHER_SIDE(SAMPLES_IN_LOADERS, samples_speak_for_data(3), samples_speak_for_data(2));
    EITHER_SIDE(SHORTEST_DATA_WAIT, is_data_wait(2000, 2000), is_data_wait(1999, 1999));
    EITHER_SIDE(DATA_WAIT_PERCENT, is_data_wait(15000, 100000), is_data_wait(14000, 100000));
}

static bool compiles_on(uint64_t times)
{
    struct process *process = with_steps(100, 1000);
    while (times--)
        PUSH(&process->step_log.compilations,
             (struct compilation){{"job.py", 1, "train"}, "a guard", "", .began = 90000 - 1000 * times});
    return finding_by(&recompile_rule, process, NULL);
}

TEST(a_few_late_compilations_are_usual)
{
    EITHER_SIDE(STEADY_RECOMPILATIONS, compiles_on(3), compiles_on(2));
}

static bool falls_back(uint64_t steps)
{
    struct process *process = in_each_step(with_steps(200, 1000), HABIT_EAGER_KERNELS, 1);
    struct group group = {0};
    process->steps.optimizer = 2;
    process->step_log.use = (struct graph_usage){.graphed_steps = 200 - steps, .eager_steps = steps};
    PUSH(&group.origins, 1);
    PUSH(&process->history.groups, &group);
    bool is_found = finding_by(&eager_fallback_rule, process, NULL);
    RELEASE(&group.origins);
    return is_found;
}

TEST(a_tenth_of_the_steps_must_lack_their_graph)
{
    EITHER_SIDE(FALLBACK_PERCENT, falls_back(20), falls_back(18));
}

static bool is_bound_by_device(uint64_t busy)
{
    return bound_of(&(struct phase_time){.microseconds = 100, .gpu_microseconds = busy}) == BOUND_BY_DEVICE;
}

TEST(a_device_that_is_mostly_busy_is_the_limit)
{
    EITHER_SIDE(DEVICE_BOUND_PERCENT, is_bound_by_device(80), is_bound_by_device(79));
}

TEST(a_long_run_keeps_a_bounded_log_that_still_finds_its_steps)
{
    const struct step_log *log = &with_steps(100000, 7)->step_log;
    assert_in_range(log->ends.count, 1, 4096);
    assert_int_equal(step_log_usual_time(log), 7);
    assert_in_range(step_log_step_at(log, UINT64_C(7) * 54321), 54322 - log->stride, 54322);
}
