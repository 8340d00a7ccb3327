#include "findings/rule.h"

#include "speed/habits.h"
#include "speed/steps_view.h"

JSON_FIGURE(WAIT, "wait_microseconds", MICROSECONDS);
JSON_FIGURE(SHARE, "percent_of_step", PERCENT);
TEXT_FIGURE(STEP_TIME, "step_microseconds", MICROSECONDS);
SUBJECT(LOADER, "loader", "cause");

struct data_wait {
    struct site site;
    uint64_t microseconds, step_microseconds;
};

static bool is_seen_in_loaders(const struct process *process)
{
    uint64_t count = 0;
    for (const struct habit *habit = process->step_log.habits; habit; habit = habit->hh.next)
        count +=
            habit->kind == HABIT_IDLE && frame_of(&process->symbols, habit->site.stack)->data_call ? habit->steps : 0;
    return count >= SAMPLES_IN_LOADERS;
}

static bool data_wait_is_notable(const struct phase_time *time)
{
    return in_a_step(time, time->by_way[SPENT_DATA]) >= SHORTEST_DATA_WAIT &&
           share_of_step(time->by_way[SPENT_DATA], time->microseconds) >= DATA_WAIT_PERCENT;
}

/* The price takes another reading of the trace, so the samples must first speak for it. */
static void find(const struct search *search, struct process *process)
{
    if (process->step_log.steps < STEPS_TO_JUDGE_SPEED || !is_seen_in_loaders(process))
        return;
    phase_time_list times = time_phases(process);
    const struct phase_time *time = main_phase_time(&times);
    const struct spent_at *line = time ? dearest_line(time, SPENT_DATA, 0) : NULL;
    if (line && data_wait_is_notable(time)) {
        struct data_wait wait = {line->site, in_a_step(time, time->by_way[SPENT_DATA]),
                                 in_a_step(time, time->microseconds)};
        report(search, process, (struct sighting){.weight = {wait.microseconds}, .evidence = KEEP_COPY(wait)});
    }
    release_phase_times(&times);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct data_wait *wait = finding->evidence;
    SET_FIGURE(finding, WAIT, wait->microseconds);
    SET_FIGURE(finding, SHARE, share_of_step(wait->microseconds, wait->step_microseconds));
    SET_FIGURE(finding, STEP_TIME, wait->step_microseconds);
    add_site(finding, LOADER, finding->speaker, wait->site);
    advise(finding, ADVICE_load_ahead);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = "each step waits for its data, and gives the device nothing meanwhile";
    say(wording, "in", "%s, at", who(finding));
    say_site(wording, subject_of(finding, LOADER));
    say(wording, "cost", "%s, or %s of a step of %s; graphs cannot shorten that", SPELLED(finding, WAIT),
        SPELLED(finding, SHARE), SPELLED(finding, STEP_TIME));
}

const struct rule_code input_wait_rule = {.find_in_process = find, .explain = explain, .word = word};
