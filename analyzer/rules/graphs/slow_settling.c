#include "findings/rule.h"

#include "evidence/loop_evidence.h"

JSON_FIGURE(RETIRED, "retired_recordings", COUNT);
TEXT_FIGURE(REPLAYS, "replays", COUNT);

static void find(const struct search *search, struct process *process)
{
    report_loops(search, process, TREND_SLOW);
}

/* The same loop never settles in another rank. */
static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    return other->rule == RULE_unbounded_rerecord && other->key == finding->key;
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct loop *loop = finding->evidence;
    uint64_t retired = 0, replays = 0;
    FOR_EACH(recording, &loop->recordings) {
        retired += is_retired(*recording);
        replays += (*recording)->launches;
    }
    SET_FIGURE(finding, RETIRED, retired);
    SET_FIGURE(finding, REPLAYS, replays);
    explain_loop(finding);
}

static void word(const struct finding *finding, struct wording *wording)
{
    uint64_t steps = MAX(FIGURE(finding, RUN_STEPS), 1), last_step = finding->steps.count ? LAST(&finding->steps) : 0;
    wording->headline = format("recording went on until step %s and made %s, where a step launches %s",
                               as_number(last_step), COUNTED(finding, RECORDINGS, "graph"),
                               as_number(MAX(rounded_ratio(FIGURE(finding, REPLAYS), steps), 1)));
    say(wording, "in", "%s: %s; %s of the graphs never ran again once recording stopped", who(finding),
        counted(steps, "step"), SPELLED(finding, RETIRED));
    if (FIGURE(finding, RETIRED) == FIGURE(finding, RECORDINGS) && FIGURE(finding, BY_CUDAGRAPH_TREES))
        say(wording, "note", "none of these graphs ran again: PyTorch gives up on a function after too many");
    say_loop(wording, finding);
}

const struct rule_code slow_settling_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
