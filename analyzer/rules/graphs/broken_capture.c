#include "findings/rule.h"

JSON_FIGURE(ERROR, "error", ID);
JSON_FIGURE(FAILED_THREAD, "thread", ID);
TEXT_FIGURE(CAPTURING_THREAD, "capturing_thread", ID);
TEXT_FIGURE(WAS_ENDED, "was_ended", FLAG);
SUBJECT(BEGAN, "began", "recorded");
SUBJECT(LAST_FORK, "last-fork", "forked");
SUBJECT(FORKED_WORK, "forked-work", "captured");
SUBJECT(UNFORKED_WORK, "unforked-work", "cause");
SUBJECT(REFUSED, "refused", "failed");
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

/* These take more than the failed call to tell. */
enum {
    UNFORKED,
    COLLECTED,
    DDP_WARM_UP,
    WARM_UP_STREAM,
    UNREGISTERED_GENERATOR,
    RANDOM_STATE,
    HOST_COPY,
    NONE_OF_THESE
};
static const struct diagnosis deeper_causes[] = {
    {"unforked", "a stream was given work during a capture, and was never forked from it",
     ADVICE_fork_with_wait_stream},
    {"collector", "Python's garbage collector destroyed an old object in the middle of a capture",
     ADVICE_collect_first},
    {"ddp-warm-up", "DDP was captured in its first steps, in which it waits for the device", ADVICE_longer_warm_up},
    {"warm-up-stream", "autograd adds gradients up on the default stream, where their parameters were first used",
     ADVICE_warm_up_on_side_stream},
    {"generator", "a capture drew random numbers from a generator that its graph does not know",
     ADVICE_register_generator},
    {"random-state", "a generator's state was read or set during a capture", ADVICE_graph_safe_state},
    {"host-copy", "a tensor was copied from or to pageable memory during a capture", ADVICE_copy_before_capture}};

/* The driver takes no part in these: PyTorch refuses the call, and the capture ends with that exception. */
static int cause_in_exception(const struct process *process)
{
    const char *message = process_died(process) ? process->names.exception.message ?: "" : "";
    if (strstr(message, "CUDA generator not in capture mode"))
        return UNREGISTERED_GENERATOR;
    if (!contains_any(message,
                      (const char *[]){"during CUDA graph capture", "during capturing", "during stream capture", NULL}))
        return NONE_OF_THESE;
    return strstr(message, "CUDAGeneratorImpl")      ? RANDOM_STATE
           : strstr(message, "between CPU and CUDA") ? HOST_COPY
                                                     : NONE_OF_THESE;
}

static bool is_of_backward(const struct symbols *symbols, struct site site)
{
    const struct frame *frame = frame_of(symbols, site.stack);
    uint32_t innermost = frame->python_frame ?: frame_of(symbols, site.context)->python_frame;
    return file_has_trait(frame_of(symbols, innermost)->file, FRAME_STARTS_BACKWARD);
}

/* PyTorch's allocator may go to the driver during a capture, but only for a stream that is part of it. */
static int deeper_cause(const struct process *process, const struct broken_capture *broken)
{
    const struct failed_call *failure = &broken->first;
    const struct frame *stack = frame_of(&process->symbols, failure->site.stack);
    bool is_refused = failure->result == ERROR_UNSUPPORTED && failure->thread == broken->thread;
    if (failure->in_collection)
        return COLLECTED;
    if (is_refused && stack->routines & routines_that(ROLE_TIMES_FIRST_STEPS))
        return DDP_WARM_UP;
    if (failure->result == ERROR_IMPLICIT && is_of_backward(&process->symbols, failure->site))
        return WARM_UP_STREAM;
    if ((is_refused && stack->in_torch_allocator && starts_with(failure->call, "cuMemAlloc")) ||
        (failure->result == ERROR_ISOLATION && broken->stray_work.stack))
        return UNFORKED;
    return NONE_OF_THESE;
}

static struct diagnosis diagnose(const struct finding *finding)
{
    for (size_t i = 0; i < COUNT_OF(deeper_causes); i++)
        if (has_cause(finding, deeper_causes[i].cause))
            return deeper_causes[i];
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
                                  subject_of(finding, FAILED_CALL)->route.routines & routines_that(ROLE_READS_OVERFLOW)
                                      ? ADVICE_fuse_or_step_outside
                                      : ADVICE_wait_outside_capture};
    return (struct diagnosis){"unsafe-call", "a call that is not allowed during a capture broke it",
                              ADVICE_call_before_capture};
}

static bool fork_is_at_fault(const struct broken_capture *broken)
{
    return broken->first.result == ERROR_UNJOINED && broken->fork.stack;
}

static void find(const struct search *search, struct process *process)
{
    FOR_EACH(broken, &process->failures.broken_captures) {
        struct site culprit = fork_is_at_fault(broken) ? broken->fork
                              : broken->first.call     ? broken->first.site
                                                       : broken->began;
        int cause = deeper_cause(process, broken);
        report(search, process,
               (struct sighting){.key = place_key(place_of_site(process, culprit)),
                                 .cause = cause == NONE_OF_THESE ? NULL : deeper_causes[cause].cause,
                                 .evidence = broken});
    }
    int cause = process->failures.broken_captures.count ? NONE_OF_THESE : cause_in_exception(process);
    if (cause != NONE_OF_THESE)
        report(search, process, (struct sighting){.cause = deeper_causes[cause].cause});
}

static void advise_cure(struct finding *finding)
{
    const struct process *process = finding->speaker;
    struct diagnosis diagnosis = diagnose(finding);
    finding->cause = diagnosis.cause;
    advise(finding, diagnosis.advice == ADVICE_join_stream && process_uses_pytorch(process)
                        ? ADVICE_join_with_wait_stream
                    : diagnosis.advice == ADVICE_fork_with_wait_stream && !process_uses_pytorch(process)
                        ? ADVICE_fork_other_stream
                        : diagnosis.advice);
    if (diagnosis.advice == ADVICE_warm_up_on_side_stream && process->nccl.is_used)
        advise(finding, ADVICE_wrap_on_side_stream);
}

static void explain(const struct search *search, struct finding *finding)
{
    (void)search;
    const struct broken_capture *broken = finding->evidence;
    if (!broken) {
        add_site(finding, BEGAN, finding->speaker, finding->speaker->failures.latest_capture);
        add_site(finding, REFUSED, finding->speaker, (struct site){finding->speaker->names.exception.stack, 0});
        return advise_cure(finding);
    }
    SET_FIGURE(finding, CAPTURING_THREAD, broken->thread);
    SET_FIGURE(finding, WAS_ENDED, broken->ended);
    add_site(finding, BEGAN, finding->speaker, broken->began);
    if (fork_is_at_fault(broken))
        add_site(finding, LAST_FORK, finding->speaker, broken->fork);
    if (fork_is_at_fault(broken) && broken->fork_is_known)
        add_site(finding, FORKED_WORK, finding->speaker, broken->forked_work);
    if (has_cause(finding, deeper_causes[UNFORKED].cause) && broken->first.result == ERROR_ISOLATION)
        add_site(finding, UNFORKED_WORK, finding->speaker, broken->stray_work);
    if (broken->first.call) {
        add_site(finding, FAILED_CALL, finding->speaker, broken->first.site)->name = broken->first.call;
        SET_FIGURE(finding, ERROR, broken->first.result);
        SET_FIGURE(finding, FAILED_THREAD, broken->first.thread);
    }
    advise_cure(finding);
}

static void say_step(struct wording *wording, const struct finding *finding, struct subject_type type,
                     const char *label, const char *text)
{
    if (!has_subject(finding, type))
        return;
    say(wording, label, "%s", text);
    say_site(wording, subject_of(finding, type));
}

static void word(const struct finding *finding, struct wording *wording)
{
    wording->headline = diagnose(finding).headline;
    say(wording, "in", "%s%s", who(finding),
        finding->repeats > 1 ? format(": %s", counted(finding->repeats, "capture")) : "");
    say_step(wording, finding, BEGAN, "began",
             has_subject(finding, REFUSED) ? "at" : format("on thread %s, at", SPELLED(finding, CAPTURING_THREAD)));
    say_step(wording, finding, LAST_FORK, "fork",
             has_subject(finding, FORKED_WORK) ? "that stream was forked at" : "the last stream to join it did so at");
    say_step(wording, finding, FORKED_WORK, "", "nothing waits for its work from");
    say_step(wording, finding, UNFORKED_WORK, "ran", "outside the capture, from");
    say_step(wording, finding, REFUSED, "broke", "PyTorch raised an exception at");
    if (!has_subject(finding, FAILED_CALL))
        return;
    bool same_thread = FIGURE(finding, FAILED_THREAD) == FIGURE(finding, CAPTURING_THREAD);
    say(wording, "broke", "%s failed with error %s on %s, at", subject_of(finding, FAILED_CALL)->name,
        SPELLED(finding, ERROR),
        same_thread ? "the same thread" : format("thread %s", SPELLED(finding, FAILED_THREAD)));
    say_site(wording, subject_of(finding, FAILED_CALL));
}

const struct rule_code broken_capture_rule = {.find_in_process = find, .explain = explain, .word = word};
