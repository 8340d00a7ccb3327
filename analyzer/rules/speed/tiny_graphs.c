#include "findings/rule.h"

#include "speed/habits.h"

JSON_FIGURE(REPLAYS, "replays_per_step", COUNT);
JSON_FIGURE(SHARE, "percent_of_step", PERCENT);
TEXT_FIGURE(KERNELS, "kernels", COUNT);
TEXT_FIGURE(STEP_TIME, "step_microseconds", MICROSECONDS);
SUBJECT(CAPTURE, "capture", "recorded");

struct tiny_replays {
    uint64_t per_step, largest, step_microseconds;
    const struct recording *busiest;
};

static uint64_t price_of(const struct tiny_replays *tiny)
{
    return share_of_step(tiny->per_step * REPLAY_MICROSECONDS, tiny->step_microseconds);
}

static void find(const struct search *search, struct process *process)
{
    struct tiny_replays tiny = {0};
    uint64_t all = 0, most = 0;
    FOR_EACH(group, &process->history.groups) {
        uint64_t launches = 0;
        FOR_EACH(entry, &(*group)->recordings) {
            const struct recording *recording = *entry;
            if (!recording->launches || !recording->body || recording->body->nodes.count > TINY_GRAPH_NODES ||
                is_eager_by_design(frame_of(&process->symbols, recording->last_launch.stack)))
                continue;
            launches += recording->launches;
            tiny.largest = MAX(tiny.largest, recording->body->nodes.count);
            tiny.busiest = launches > most ? recording : tiny.busiest;
            most = MAX(most, launches);
        }
        all += launches;
    }
    tiny.per_step = rounded_ratio(all, process->steps.step);
    if (process->step_log.steps < STEPS_TO_JUDGE_SPEED || tiny.per_step < MANY_IN_A_STEP)
        return;
    tiny.step_microseconds = step_log_usual_time(&process->step_log);
    if (price_of(&tiny) >= NOTABLE_PERCENT)
        report(search, process, (struct sighting){.weight = {price_of(&tiny)}, .evidence = KEEP_COPY(tiny)});
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct tiny_replays *tiny = finding->evidence;
    SET_FIGURE(finding, REPLAYS, tiny->per_step);
    SET_FIGURE(finding, SHARE, price_of(tiny));
    SET_FIGURE(finding, KERNELS, tiny->largest);
    SET_FIGURE(finding, STEP_TIME, tiny->step_microseconds);
    add_site(finding, CAPTURE, finding->speaker, (struct site){tiny->busiest->stack, tiny->busiest->context});
    advise(finding, ADVICE_one_graph);
    if (tiny->busiest->group->by_cudagraph_trees)
        advise(finding, ADVICE_log_graph_breaks);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = "graphs are so small that replaying one saves next to nothing";
    say(wording, "in", "%s: %s a step, of at most %s each, captured at", who(finding),
        COUNTED(finding, REPLAYS, "replay"), COUNTED(finding, KERNELS, "kernel"));
    say_site(wording, subject_of(finding, CAPTURE));
    say(wording, "cost", "about %s of a step of %s, at an estimated %s a replay", SPELLED(finding, SHARE),
        SPELLED(finding, STEP_TIME), as_duration(REPLAY_MICROSECONDS));
}

const struct rule_code tiny_graphs_rule = {.find_in_process = find, .explain = explain, .word = word};
