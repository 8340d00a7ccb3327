#include "unit.h"

#include "analysis/rate.h"
#include "analysis/trend.h"
#include "made_up.h"

static bool is_after_warm_up(uint64_t tick)
{
    return rate_of(&(number_list){&tick, 1, 1}, 100).early;
}

static struct rate *quiet_for(uint64_t quiet, uint64_t longest_pause, uint64_t ticks)
{
    struct rate rate = {.ticks = ticks, .longest_gap = longest_pause, .quiet_tail = quiet};
    return KEEP_COPY(rate);
}

static bool keeps_up_with_100(uint64_t late)
{
    return rate_is_kept(&(struct rate){.early = 100, .late = late});
}

TEST(a_rate_is_judged_by_its_pauses_and_its_halves)
{
    EITHER_SIDE(WARM_UP_TICKS, is_after_warm_up(6), is_after_warm_up(5));
    EITHER_SIDE(SHORTEST_QUIET, rate_is_quiet(quiet_for(3, 0, 1)), rate_is_quiet(quiet_for(2, 0, 1)));
    EITHER_SIDE(STOPPED_QUIET_PERCENT, rate_is_quiet(quiet_for(201, 100, 2)), rate_is_quiet(quiet_for(200, 100, 2)));
    EITHER_SIDE(ONGOING_QUIET_PERCENT, rate_goes_on(quiet_for(150, 100, 2)), rate_goes_on(quiet_for(151, 100, 2)));
    EITHER_SIDE(SETTLED_QUIET_PERCENT, rate_has_settled(quiet_for(25, 1, 100)),
                rate_has_settled(quiet_for(24, 1, 100)));
    EITHER_SIDE(KEPT_RATE_PERCENT, keeps_up_with_100(50), keeps_up_with_100(49));
}

/* One line records once in step `early`, if that is not 0, and then in every step from `first` to `last`. */
struct run {
    uint64_t steps, early, first, last, every;
    enum relation relation;
    bool keeps_using_all, lets_go;
    uint64_t replays;
    uint64_t updated_launches;
};

static void add_recording(struct process *process, struct group *group, struct run run, uint64_t step)
{
    uint64_t last_use = run.keeps_using_all ? run.steps : step;
    struct recording recording = {.group = group,
                                  .relation = run.relation,
                                  .step = step,
                                  .pass = step,
                                  .made = {step, step},
                                  .last_launched = {last_use, last_use},
                                  .last_launch_pass = last_use,
                                  .launches = run.replays ?: 2,
                                  .launches_before_destroy = run.lets_go ? 0 : NEVER_DESTROYED,
                                  .updated_launches = run.updated_launches};
    PUSH(&group->recordings, KEEP_COPY(recording));
    PUSH(&process->history.recordings, LAST(&group->recordings));
    process->launches += recording.launches;
}

static struct process *process_that_makes(struct run run)
{
    struct process *process = new_process();
    struct group *group = keep(sizeof *group);
    PUSH(&process->history.groups, group);
    process->steps.step = process->steps.pass = group->rounds.steps = group->rounds.passes = run.steps;
    if (run.early)
        add_recording(process, group, run, run.early);
    for (uint64_t step = run.first; step <= (run.last ?: run.steps); step += run.every ?: 1)
        add_recording(process, group, run, step);
    return process;
}

static bool has_trend(enum trend trend, struct run run)
{
    const struct process *process = process_that_makes(run);
    return trend_of(process, process->history.groups.items[0]) == trend;
}

#define GOES_ON(...) has_trend(TREND_ONGOING, (struct run){.steps = 100, __VA_ARGS__})
#define ENDS_TOO_SOON(...) ended_too_soon(process_that_makes((struct run){__VA_ARGS__}))

TEST(new_shapes_need_more_proof_than_repeats)
{
    EITHER_SIDE(LATE_REPEATS, GOES_ON(.first = 96), GOES_ON(.first = 97));
    EITHER_SIDE(LATE_REPLACEMENTS, GOES_ON(.early = 40, .first = 97, .relation = RELATION_SHAPE),
                GOES_ON(.early = 40, .first = 98, .relation = RELATION_SHAPE));
    EITHER_SIDE(LATE_ADDITIONS, GOES_ON(.first = 89, .relation = RELATION_SHAPE, .keeps_using_all = true),
                GOES_ON(.first = 90, .relation = RELATION_SHAPE, .keeps_using_all = true));
}

TEST(repeats_that_keep_coming_back_are_a_loop)
{
    EITHER_SIDE(BURSTS_OF_REPEATS, GOES_ON(.first = 1, .every = 33), GOES_ON(.first = 1, .every = 49));
    assert_true(has_trend(TREND_UNCLEAR, (struct run){.steps = 100, .first = 1, .every = 49}));
    assert_true(has_trend(TREND_FINE, (struct run){.steps = 100, .first = 1, .every = 99}));
}

TEST(a_recording_that_is_replayed_enough_is_no_waste)
{
    EITHER_SIDE(REPLAYS_THAT_PAY, GOES_ON(.first = 1, .replays = 49), GOES_ON(.first = 1, .replays = 50));
    EITHER_SIDE(REPLAYS_OF_A_TRIAL, GOES_ON(.first = 1, .relation = RELATION_SHAPE, .lets_go = true, .replays = 4),
                GOES_ON(.first = 1, .relation = RELATION_SHAPE, .lets_go = true, .replays = 5));
    assert_true(GOES_ON(.first = 1, .lets_go = true, .replays = 5));
}

/* It records at every one of 300 steps, and then in so many of the last 300. */
static bool goes_on_more_slowly(enum relation relation, uint64_t late)
{
    struct run run = {.steps = 600, .first = 1, .last = 300, .relation = relation, .keeps_using_all = true};
    struct process *process = process_that_makes(run);
    for (uint64_t i = 1; i <= late; i++)
        add_recording(process, process->history.groups.items[0], run, 300 + 300 * i / late);
    return trend_of(process, process->history.groups.items[0]) == TREND_ONGOING;
}

TEST(recording_that_slows_down_is_judged_by_what_it_still_wastes)
{
    EITHER_SIDE(TICKS_PER_COSTLY_RECORDING, goes_on_more_slowly(RELATION_SHAPE, 30),
                goes_on_more_slowly(RELATION_SHAPE, 29));
    assert_true(goes_on_more_slowly(RELATION_MOVED_INPUT, 12));
}

TEST(a_program_that_lives_by_updates_may_record_for_ever)
{
    EITHER_SIDE(UPDATES_PER_RECORDING, GOES_ON(.first = 1, .lets_go = true, .updated_launches = 9),
                GOES_ON(.first = 1, .lets_go = true, .updated_launches = 10));
}

static bool settles_slowly_in(uint64_t step)
{
    return has_trend(TREND_SLOW, (struct run){.steps = 100, .first = 1, .last = step});
}

TEST(settling_is_slow_well_past_a_warm_up)
{
    EITHER_SIDE(SLOW_TICKS, settles_slowly_in(11), settles_slowly_in(10));
}

TEST(a_run_cannot_pass_while_it_is_short_or_still_records)
{
    EITHER_SIDE(TICKS_TO_JUDGE, ENDS_TOO_SOON(.steps = 9, .first = 9), ENDS_TOO_SOON(.steps = 10, .first = 10));
    EITHER_SIDE(UNSETTLED_STEPS, ENDS_TOO_SOON(.steps = 20, .first = 18), ENDS_TOO_SOON(.steps = 20, .first = 19));
    EITHER_SIDE(UNSETTLED_PERCENT, ENDS_TOO_SOON(.steps = 200, .first = 191),
                ENDS_TOO_SOON(.steps = 200, .first = 192));
}

/* Of 100 steps, with 100 recordings in the first half. */
static const struct wording *wording_of_loop(uint64_t steps_with_recordings, uint64_t late_recordings)
{
    struct finding *finding = new_finding(new_process());
    struct wording *wording = keep(sizeof *wording);
    PUSH(&finding->figures, (struct figure){{.key = "later_steps"}, 100});
    PUSH(&finding->figures, (struct figure){{.key = "steps_with_recordings"}, steps_with_recordings});
    PUSH(&finding->figures, (struct figure){{.key = "recordings_in_first_half"}, 100});
    PUSH(&finding->figures, (struct figure){{.key = "recordings_in_second_half"}, late_recordings});
    unbounded_rerecord_rule.word(finding, wording);
    return wording;
}

TEST(the_wording_allows_for_a_few_steps_that_are_missed)
{
    EITHER_SIDE(EVERY_STEP_PERCENT, strstr(wording_of_loop(95, 100)->headline, "every step"),
                strstr(wording_of_loop(94, 100)->headline, "every step"));
    EITHER_SIDE(NOT_SLOWING_PERCENT, strstr(wording_of_loop(100, 79)->lines.items[0].text, "slowing"),
                strstr(wording_of_loop(100, 80)->lines.items[0].text, "slowing"));
}

/* Two lines launch all the kernels outside graphs, which are ten times those in graphs. */
static const struct finding *low_coverage(uint64_t steady_steps, uint64_t percent_of_second_line)
{
    struct process *process = new_process();
    process->launches = 1;
    process->steady = (struct steady_state){true, .last = {.step = steady_steps, .in_graphs = 10, .eager = 100}};
    PUSH(&process->steady.eager_by_frame, 0);
    PUSH(&process->steady.eager_by_frame, 100 - percent_of_second_line);
    PUSH(&process->steady.eager_by_frame, percent_of_second_line);
    return finding_by(&low_graph_coverage_rule, process, NULL);
}

TEST(coverage_needs_a_few_steps_and_lists_the_lines_that_matter)
{
    EITHER_SIDE(STEPS_TO_JUDGE_COVERAGE, low_coverage(3, 0), low_coverage(2, 0));
    EITHER_SIDE(LISTED_EAGER_PERCENT, count_subjects(low_coverage(3, 10), "eager") == 2,
                count_subjects(low_coverage(3, 9), "eager") == 2);
}
