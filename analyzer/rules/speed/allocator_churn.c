#include "findings/rule.h"

#include "speed/habits.h"

JSON_FIGURE(CALLS, "driver_calls_per_step", COUNT);
JSON_FIGURE(SHARE, "percent_of_step", PERCENT);
TEXT_FIGURE(STEP_TIME, "step_microseconds", MICROSECONDS);
SUBJECT(FREED, "freed", "freed");
SUBJECT(ALLOCATED, "allocated", "allocated");

struct driver_calls {
    struct line_habit releases, allocations;
};

static uint64_t price_of(const struct driver_calls *calls)
{
    return share_of_step((calls->releases.of_all_lines + calls->allocations.of_all_lines) * DRIVER_CALL_MICROSECONDS,
                         calls->releases.step_microseconds);
}

/* Each capture empties the cache too, and that is the recording's cost. */
static void find(const struct search *search, struct process *process)
{
    struct driver_calls calls = {strongest_habit(process, HABIT_DRIVER_RELEASE),
                                 strongest_habit(process, HABIT_DRIVER_CALL)};
    if (calls.releases.per_step && price_of(&calls) >= NOTABLE_PERCENT &&
        2 * process->history.recordings.count < process->step_log.steps)
        report(search, process, (struct sighting){.weight = {price_of(&calls)}, .evidence = KEEP_COPY(calls)});
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct driver_calls *calls = finding->evidence;
    const struct process *process = finding->speaker;
    const struct frame *release = frame_of(&process->symbols, calls->releases.site.stack);
    SET_FIGURE(finding, CALLS, calls->releases.of_all_lines + calls->allocations.of_all_lines);
    SET_FIGURE(finding, SHARE, price_of(calls));
    SET_FIGURE(finding, STEP_TIME, calls->releases.step_microseconds);
    add_site(finding, FREED, process, calls->releases.site);
    if (calls->allocations.per_step)
        add_site(finding, ALLOCATED, process, calls->allocations.site);
    const char *no_caching = process_property(process, "env.PYTORCH_NO_CUDA_MEMORY_CACHING");
    if (!strcmp(frame_of(&process->symbols, release->python_frame)->function, "empty_cache")) {
        finding->cause = "emptied";
        advise(finding, ADVICE_leave_cache);
    } else if (!release->in_torch_allocator) {
        finding->cause = "uncached";
        advise(finding, ADVICE_free_once);
    } else if (no_caching && strcmp(no_caching, "0") != 0) {
        finding->cause = "caching-off";
        advise(finding, ADVICE_allow_caching);
    } else if (strongest_habit(process, HABIT_DRIVER_REFUSAL).per_step) {
        finding->cause = "full";
        advise(finding, ADVICE_expandable_segments);
    } else {
        finding->cause = "unknown";
    }
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = has_cause(finding, "full")
                            ? "the device is so full that each step empties PyTorch's cache, and fills it again"
                            : "each step gives memory back to the driver, and takes it again";
    say(wording, "in", "%s: %s a step", who(finding), COUNTED(finding, CALLS, "call"));
    say(wording, "story", "given back at");
    say_site(wording, subject_of(finding, FREED));
    if (has_subject(finding, ALLOCATED)) {
        say(wording, "", "taken most often at");
        say_site(wording, subject_of(finding, ALLOCATED));
    }
    say(wording, "cost", "about %s of a step of %s, at an estimated %s a call; each free also waits for the device",
        SPELLED(finding, SHARE), SPELLED(finding, STEP_TIME), as_duration(DRIVER_CALL_MICROSECONDS));
}

const struct rule_code allocator_churn_rule = {.find_in_process = find, .explain = explain, .word = word};
