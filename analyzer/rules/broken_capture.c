#include "findings/rule.h"

JSON_FIGURE(ERROR, "error", ID);
JSON_FIGURE(FAILED_THREAD, "thread", ID);
TEXT_FIGURE(CAPTURING_THREAD, "capturing_thread", ID);
TEXT_FIGURE(WAS_ENDED, "was_ended", FLAG);
SUBJECT(BEGAN, "began", "recorded");
SUBJECT(LAST_FORK, "last-fork", "forked");
SUBJECT(FAILED_CALL, "failed-call", "failed");

struct diagnosis {
    const char *cause, *headline;
    enum advice_id advice;
};

static struct diagnosis diagnose_by_error(uint64_t error)
{
    switch (error) {
    case ERROR_MERGE:
        return (struct diagnosis){"merge", "a stream waited on an event of another capture", ADVICE_fork_from_capture};
    case ERROR_UNMATCHED:
        return (struct diagnosis){"unmatched", "a capture was ended on a stream that did not begin it",
                                  ADVICE_end_on_first_stream};
    case ERROR_UNJOINED:
        return (struct diagnosis){"unjoined", "a stream was forked into a capture, and never joined back",
                                  ADVICE_join_stream};
    case ERROR_ISOLATION:
        return (struct diagnosis){"outside-event", "a capturing stream waited on work outside the capture",
                                  ADVICE_wait_before_capture};
    case ERROR_IMPLICIT:
        return (struct diagnosis){"legacy-stream", "the legacy default stream was used during a capture",
                                  ADVICE_use_capturing_stream};
    case ERROR_CAPTURED_EVENT:
        return (struct diagnosis){"captured-event", "the host asked about an event that was recorded in a capture",
                                  ADVICE_event_outside_capture};
    case ERROR_WRONG_THREAD:
        return (struct diagnosis){"wrong-thread", "a capture was ended by another thread than the one that began it",
                                  ADVICE_end_on_first_thread};
    default:
        return (struct diagnosis){"unknown", "a call that the shim does not follow broke a capture before this one",
                                  ADVICE_driver_log};
    }
}

static struct diagnosis diagnose(const struct finding *finding)
{
    const char *call = subject_of(finding, FAILED_CALL)->name;
    if (!has_subject(finding, FAILED_CALL) && !FIGURE(finding, WAS_ENDED))
        return (struct diagnosis){"never-ended", "a capture was begun and never ended, so its work never ran",
                                  ADVICE_always_end_capture};
    if (FIGURE(finding, ERROR) != ERROR_UNSUPPORTED)
        return diagnose_by_error(FIGURE(finding, ERROR));
    if (starts_with(call, "cuStreamBeginCapture"))
        return (struct diagnosis){"legacy-stream", "a capture was begun on the legacy default stream",
                                  ADVICE_own_stream};
    /* No mode lets the whole context be synchronised. */
    if (FIGURE(finding, FAILED_THREAD) != FIGURE(finding, CAPTURING_THREAD) && !starts_with(call, "cuCtxSynchronize"))
        return (struct diagnosis){"other-thread", "another thread made a call that a capture in global mode forbids",
                                  ADVICE_thread_local_mode};
    if (strstr(call, "Synchronize") || strstr(call, "Query"))
        return (struct diagnosis){"synchronize", "the host waited for the device during a capture",
                                  ADVICE_wait_outside_capture};
    return (struct diagnosis){"unsafe-call", "a call that is not allowed during a capture broke it",
                              ADVICE_call_before_capture};
}

static bool fork_is_at_fault(const struct broken_capture *broken)
{
    return broken->first.result == ERROR_UNJOINED && broken->last_fork.stack;
}

static void find(const struct search *search, struct process *process)
{
    FOR_EACH(broken, &process->failures.broken_captures) {
        struct site culprit = fork_is_at_fault(broken) ? broken->last_fork
                              : broken->first.call     ? broken->first.site
                                                       : broken->began;
        report(search, process,
               (struct sighting){.key = place_key(place_of_site(process, culprit)), .evidence = broken});
    }
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct broken_capture *broken = finding->evidence;
    SET_FIGURE(finding, CAPTURING_THREAD, broken->thread);
    SET_FIGURE(finding, WAS_ENDED, broken->ended);
    add_site(finding, BEGAN, finding->speaker, broken->began);
    if (fork_is_at_fault(broken))
        add_site(finding, LAST_FORK, finding->speaker, broken->last_fork);
    if (broken->first.call) {
        add_site(finding, FAILED_CALL, finding->speaker, broken->first.site)->name = broken->first.call;
        SET_FIGURE(finding, ERROR, broken->first.result);
        SET_FIGURE(finding, FAILED_THREAD, broken->first.thread);
    }
    struct diagnosis diagnosis = diagnose(finding);
    finding->cause = diagnosis.cause;
    advise(finding, diagnosis.advice);
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = diagnose(finding).headline;
    say(wording, "in", "%s%s", who(finding),
        finding->repeats > 1 ? format(": %s", counted(finding->repeats, "capture")) : "");
    say(wording, "began", "on thread %s, at", SPELLED(finding, CAPTURING_THREAD));
    say_site(wording, subject_of(finding, BEGAN));
    if (has_subject(finding, LAST_FORK)) {
        say(wording, "fork", "the last stream to join it did so at");
        say_site(wording, subject_of(finding, LAST_FORK));
    }
    if (!has_subject(finding, FAILED_CALL))
        return;
    bool same_thread = FIGURE(finding, FAILED_THREAD) == FIGURE(finding, CAPTURING_THREAD);
    say(wording, "broke", "%s failed with error %s on %s, at", subject_of(finding, FAILED_CALL)->name,
        SPELLED(finding, ERROR),
        same_thread ? "the same thread" : format("thread %s", SPELLED(finding, FAILED_THREAD)));
    say_site(wording, subject_of(finding, FAILED_CALL));
}

const struct rule_code broken_capture_rule = {.find_in_process = find, .explain = explain, .word = word};
