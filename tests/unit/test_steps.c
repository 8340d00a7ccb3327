#include "unit.h"

#include "analyzer/model/steps/steps.c"

/* The loop's allocations and kernels are 100 in all. */
static bool is_main_loop(uint64_t turns, uint64_t kernels_after)
{
    struct call_site site = {.allocations = turns, .last_allocation = {.allocations = turns, .kernels = 100 - turns}};
    struct steps steps = {.work = site.last_allocation};
    steps_learn_kernels(&steps, kernels_after);
    return recurs_through_run(&steps, &site);
}

TEST(an_allocation_marks_steps_if_its_loop_lasts_through_the_run)
{
    EITHER_SIDE(TURNS_OF_A_LOOP, is_main_loop(8, 0), is_main_loop(7, 0));
    EITHER_SIDE(AFTER_LOOP_PERCENT, is_main_loop(8, 25), is_main_loop(8, 26));
}

static bool has_steady_size_from(uint64_t first_usual)
{
    struct steps *steps = keep(sizeof *steps);
    for (uint64_t allocation = 1; allocation <= 20; allocation++)
        steps_learn(steps, &(struct frame){.defined = true, .id = 1}, ACTIVITY_ALLOCATE,
                    allocation < first_usual ? allocation : 512);
    return steps->sites.items[1].steady_size == 512;
}

TEST(a_lines_first_allocations_may_be_workspaces)
{
    EITHER_SIDE(WARM_UP_ALLOCATIONS, has_steady_size_from(5), has_steady_size_from(6));
}

static struct steps *with_optimizer(uint64_t runs)
{
    struct steps *steps = keep(sizeof *steps);
    site_for(steps, 1)->optimizer_runs = runs;
    steps_finish_learning(steps);
    return steps;
}

TEST(an_optimizer_marks_steps_if_it_runs_again)
{
    EITHER_SIDE(LEAST_OPTIMIZER_RUNS, steps_are_marked(with_optimizer(2)), steps_are_marked(with_optimizer(1)));
}

/* It is called ten times in each of ten steps. */
static bool trains_though_called_afterwards(uint64_t times)
{
    struct call_site site = {
        .visits = 100 + times, .intervals_visited = 11, .last_interval = 10, .visits_in_last_interval = times};
    return trains(with_optimizer(10), &site, 10);
}

TEST(a_call_that_mostly_follows_the_last_step_is_an_evaluation)
{
    EITHER_SIDE(EVALUATION_FACTOR, trains_though_called_afterwards(20), trains_though_called_afterwards(21));
}

/* One line replays each of `graphs` new graphs, and then another replays one of them 50 times. */
static uint64_t steps_after_trying(uint64_t graphs, uint64_t replays, uint64_t kept)
{
    struct steps *steps = keep(sizeof *steps);
    struct frame lines[] = {{.defined = true, .id = 1, .own_frame = 1}, {.defined = true, .id = 2, .own_frame = 2}};
    for (uint64_t graph = 1; graph <= graphs; graph++) {
        steps_learn(steps, &(struct frame){.defined = true, .id = 3, .own_frame = 3}, ACTIVITY_CAPTURE, 0);
        for (uint64_t replay = 0; replay < replays; replay++)
            steps_learn(steps, &lines[0], ACTIVITY_LAUNCH, graph);
    }
    for (int turn = 0; turn < 50; turn++)
        steps_learn(steps, &lines[1], ACTIVITY_LAUNCH, kept);
    steps_finish_learning(steps);
    for (uint64_t launch = 0; launch < graphs * replays + 50; launch++)
        steps_advance(steps, &lines[launch >= graphs * replays], ACTIVITY_LAUNCH, steps->pass);
    return steps->step;
}

TEST(a_few_replays_of_each_new_graph_are_start_up)
{
    EITHER_SIDE(WARM_UP_REPLAYS, steps_after_trying(20, 5, 1) == 50, steps_after_trying(20, 6, 1) == 50);
}

TEST(a_loop_that_replaces_its_graph_is_no_start_up)
{
    assert_int_equal(steps_after_trying(20, 1, 20), 70);
}

TEST(a_thread_stays_in_its_call_while_many_others_come_and_go)
{
    struct steps *steps = keep(sizeof *steps);
    struct frame in_call = {.defined = true, .id = 2, .model_call = 1, .calls = 1};
    for (uint64_t other = 2; other < 5 * MAX_THREADS_FOLLOWED; other++) {
        steps_switch_thread(steps, 1);
        steps_learn(steps, &in_call, ACTIVITY_ALLOCATE, 512);
        steps_switch_thread(steps, other);
    }
    assert_int_equal(steps->sites.items[1].visits, 1);
}
