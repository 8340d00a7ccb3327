#include "findings/rule.h"

#include "speed/habits.h"

JSON_FIGURE(WAITS, "waits_per_step", COUNT);
JSON_FIGURE(SHARE, "percent_of_step", PERCENT);
TEXT_FIGURE(ALL_WAITS, "all_waits_per_step", COUNT);
TEXT_FIGURE(STEP_TIME, "step_microseconds", MICROSECONDS);
SUBJECT(WAIT, "wait", "cause");

/* The time in a wait is mostly the device's own work. What is lost is the way there and back. */
static uint64_t price_of(struct line_habit habit)
{
    return share_of_step(habit.of_all_lines * ROUND_TRIP_MICROSECONDS, habit.step_microseconds);
}

static void find(const struct search *search, struct process *process)
{
    struct line_habit habit = strongest_habit(process, HABIT_WAIT);
    if (habit.of_all_lines >= MANY_IN_A_STEP && price_of(habit) >= NOTABLE_PERCENT)
        report(search, process, (struct sighting){.weight = {price_of(habit)}, .evidence = KEEP_COPY(habit)});
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct line_habit *habit = finding->evidence;
    SET_FIGURE(finding, WAITS, habit->per_step);
    SET_FIGURE(finding, SHARE, price_of(*habit));
    SET_FIGURE(finding, ALL_WAITS, habit->of_all_lines);
    SET_FIGURE(finding, STEP_TIME, habit->step_microseconds);
    add_site(finding, WAIT, finding->speaker, habit->site);
    advise(finding, ADVICE_stay_on_device);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = format("the host waits for the device %s in a step", COUNTED(finding, ALL_WAITS, "time"));
    say(wording, "in", "%s: %s of them at", who(finding), SPELLED(finding, WAITS));
    say_site(wording, subject_of(finding, WAIT));
    say(wording, "cost", "about %s of a step of %s, at an estimated %s each; and no graph can hold that line",
        SPELLED(finding, SHARE), SPELLED(finding, STEP_TIME), as_duration(ROUND_TRIP_MICROSECONDS));
}

const struct rule_code host_sync_rule = {.find_in_process = find, .explain = explain, .word = word};
