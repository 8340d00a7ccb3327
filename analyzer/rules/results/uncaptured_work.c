#include "findings/rule.h"

SUBJECT(CAPTURE, "capture", "recorded");
SUBJECT(MISSED, "missed", "missed");
TEXT_FIGURE(IS_EMPTY, "graph_is_empty", FLAG);

static bool has_work_of(const struct process *process, uint64_t capture, bool stray)
{
    FOR_EACH(work, &process->failures.stray_work) {
        if (work->capture_id == capture && (work->what != NULL) == stray)
            return true;
    }
    return false;
}

/* An empty graph that is never replayed only keeps a pool alive. */
static bool was_replayed(const struct process *process, uint64_t capture)
{
    FOR_EACH(recording, &process->history.recordings) {
        if ((*recording)->capture == capture && (*recording)->launches)
            return true;
    }
    return false;
}

static void find(const struct search *search, struct process *process)
{
    FOR_EACH(work, &process->failures.stray_work) {
        /* All that missed one capture shares a cause, and explains why it is empty. */
        if (work->what || (!has_work_of(process, work->capture_id, true) && was_replayed(process, work->capture_id)))
            report(search, process,
                   (struct sighting){.key = place_key(place_of_site(process, work->capture)),
                                     .cause = work->what ? "other-stream" : "empty",
                                     .evidence = work});
    }
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct stray_work *work = finding->evidence;
    SET_FIGURE(finding, IS_EMPTY, has_work_of(finding->speaker, work->capture_id, false));
    add_site(finding, CAPTURE, finding->speaker, work->capture);
    if (work->what)
        add_site(finding, MISSED, finding->speaker, work->site)->name = work->what;
    advise(finding, work->what ? ADVICE_fork_other_stream : ADVICE_work_inside_capture);
}

static void word(const struct finding *finding, struct wording *wording)
{
    say(wording, "in", "%s, in the capture that began at", who(finding));
    say_site(wording, subject_of(finding, CAPTURE));
    if (!has_subject(finding, MISSED)) {
        wording->headline = "a capture came out empty, so its replays do nothing";
        return;
    }
    wording->headline = format("work went to a stream outside the capture, so replays skip it%s",
                               FIGURE(finding, IS_EMPTY) ? "; the graph is empty" : "");
    say(wording, "ran", "%s, only while capturing, from", subject_of(finding, MISSED)->name);
    say_site(wording, subject_of(finding, MISSED));
}

static bool is_superseded(const struct finding *finding, const struct finding *other)
{
    return other->rule == RULE_broken_capture && has_cause(other, "unforked") && concerns(other, finding->speaker);
}

const struct rule_code uncaptured_work_rule = {
    .find_in_process = find, .explain = explain, .word = word, .is_superseded = is_superseded};
