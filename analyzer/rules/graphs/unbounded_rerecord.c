#include "findings/rule.h"

#include "evidence/loop_evidence.h"

/* All of these are after warm-up. */
TEXT_FIGURE(LATER_STEPS, "later_steps", COUNT);
TEXT_FIGURE(STEPS_WITH_RECORDINGS, "steps_with_recordings", COUNT);
TEXT_FIGURE(IN_FIRST_HALF, "recordings_in_first_half", COUNT);
TEXT_FIGURE(IN_SECOND_HALF, "recordings_in_second_half", COUNT);
TEXT_FIGURE(REPLAYS, "replays", COUNT);

static void find(const struct search *search, struct process *process)
{
    report_loops(search, process, TREND_ONGOING);
}

/* Of the run, or of the test or the loop that recorded, if the run went on without it. */
static uint64_t last_step_of(const struct process *process, const struct recording *recording)
{
    const struct phase *phase = recording->phase;
    bool ends_by_itself = phase && (phase->kind == PHASE_TEST || phase->kind == PHASE_LOOP);
    return MAX(ends_by_itself ? phase->last_step : process->steps.step, recording->step);
}

static void add_rate(struct finding *finding, const struct loop *loop)
{
    uint64_t first = 0, previous = 0, last = last_step_of(finding->speaker, LAST(&loop->recordings));
    uint64_t halves[2] = {0}, steps_with_recordings = 0, replays = 0;
    FOR_EACH(entry, &loop->recordings) {
        const struct recording *recording = *entry;
        if (!is_past_warm_up(finding->speaker, recording))
            continue;
        first = first ? first : recording->step;
        replays += recording->launches;
        steps_with_recordings += recording->step != previous;
        previous = recording->step;
        halves[2 * recording->step > first + last]++;
    }
    SET_FIGURE(finding, LATER_STEPS, last - MIN(last, first) + 1);
    SET_FIGURE(finding, STEPS_WITH_RECORDINGS, steps_with_recordings);
    SET_FIGURE(finding, IN_FIRST_HALF, halves[0]);
    SET_FIGURE(finding, IN_SECOND_HALF, halves[1]);
    SET_FIGURE(finding, REPLAYS, replays);
}

/* PyTorch's cudagraph trees keep every executable, and their user can do nothing about that. */
static bool program_keeps_them_all(const struct process *process, const struct loop *loop)
{
    FOR_EACH(recording, &loop->recordings) {
        if (!is_alive_at_end(process, *recording))
            return false;
    }
    return !loop->by_cudagraph_trees;
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    explain_loop(finding);
    add_rate(finding, finding->evidence);
    if (program_keeps_them_all(finding->speaker, finding->evidence))
        advise(finding, ADVICE_evict_executables);
}

static const char *headline_of(const struct finding *finding)
{
    uint64_t recordings = FIGURE(finding, IN_FIRST_HALF) + FIGURE(finding, IN_SECOND_HALF);
    uint64_t busy_steps = FIGURE(finding, STEPS_WITH_RECORDINGS), steps = FIGURE(finding, LATER_STEPS);
    uint64_t graphs = rounded_ratio(recordings, busy_steps),
             replays = rounded_ratio(FIGURE(finding, REPLAYS), recordings);
    const char *how_often = 100 * busy_steps >= EVERY_STEP_PERCENT * steps
                                ? "at every step"
                                : format("in %s of steps", as_percent(busy_steps, steps));
    return format("%s recorded again %s, and each recording is %s",
                  graphs > 1 ? format("%s graphs are", as_number(graphs)) : "a graph is", how_often,
                  replays > 1 ? format("replayed about %s times", as_number(replays))
                  : replays   ? "replayed once"
                              : "hardly ever replayed");
}

static const char *describe_trend(const struct finding *finding)
{
    uint64_t early = FIGURE(finding, IN_FIRST_HALF), late = FIGURE(finding, IN_SECOND_HALF),
             steps = MAX(FIGURE(finding, LATER_STEPS), 1);
    if (100 * late >= NOT_SLOWING_PERCENT * early || 2 * FIGURE(finding, STEPS_WITH_RECORDINGS) < steps)
        return "with no sign of stopping";
    return format("slowing from %.1f to %.1f a step but not settling", 2.0 * early / steps, 2.0 * late / steps);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = headline_of(finding);
    say(wording, "in", "%s: %s%s in %s, %s", who(finding), is_of_several_ranks(finding) ? "up to " : "",
        COUNTED(finding, RECORDINGS, "recording"), COUNTED(finding, RUN_STEPS, "step"), describe_trend(finding));
    say_loop(wording, finding);
}

const struct rule_code unbounded_rerecord_rule = {.find_in_process = find, .explain = explain, .word = word};
