#include "gate/gate.h"

#include "support/words.h"

struct diagnosis {
    const char *cause, *headline, *help;
};

static const struct diagnosis by_result[] = {
    [ERROR_INVALIDATED -
     ERROR_UNSUPPORTED] = {"unknown", "a call that the shim does not follow broke a capture before this one", NULL},
    [ERROR_MERGE -
        ERROR_UNSUPPORTED] = {"merge", "a stream waited on an event of another capture",
                              "fork the second stream from the first capture, and do not begin one of its own"},
    [ERROR_UNMATCHED - ERROR_UNSUPPORTED] = {"unmatched", "a capture was ended on a stream that did not begin it",
                                             "join the stream back, and end the capture on the stream that began it"},
    [ERROR_UNJOINED - ERROR_UNSUPPORTED] = {"unjoined", "a stream was forked into a capture, and never joined back",
                                            "before the capture ends, make its first stream wait for the forked one"},
    [ERROR_ISOLATION - ERROR_UNSUPPORTED] = {"outside-event", "a capturing stream waited on work outside the capture",
                                             "wait for that event before the capture begins"},
    [ERROR_IMPLICIT - ERROR_UNSUPPORTED] = {"legacy-stream", "the legacy default stream was used during a capture",
                                            "issue that work on the capturing stream"},
    [ERROR_CAPTURED_EVENT - ERROR_UNSUPPORTED] = {"captured-event",
                                                  "the host asked about an event that was recorded in a capture",
                                                  "record and query that event outside the capture"},
    [ERROR_WRONG_THREAD - ERROR_UNSUPPORTED] = {"wrong-thread",
                                                "a capture was ended by another thread than the one that began it",
                                                "end the capture on the thread that began it"},
};

static struct diagnosis diagnose(const struct broken_capture *broken)
{
    const struct failed_call *first = &broken->first;
    if (!first->call && !broken->ended)
        return (struct diagnosis){"never-ended", "a capture was begun and never ended, so its work never ran",
                                  "end the capture on every path, also after an error"};
    if (!first->call || first->result != ERROR_UNSUPPORTED)
        return by_result[(first->call ? first->result : ERROR_INVALIDATED) - ERROR_UNSUPPORTED];
    if (starts_with(first->call, "cuStreamBeginCapture"))
        return (struct diagnosis){"legacy-stream", "a capture was begun on the legacy default stream",
                                  "capture on a stream of your own"};
    /* No mode lets the whole context be synchronised. */
    if (first->thread != broken->thread && !starts_with(first->call, "cuCtxSynchronize"))
        return (struct diagnosis){
            "other-thread", "another thread made a call that a capture in global mode forbids",
            "capture in thread-local mode: torch.cuda.graph(..., capture_error_mode=\"thread_local\")"};
    if (strstr(first->call, "Synchronize") || strstr(first->call, "Query"))
        return (struct diagnosis){"synchronize", "the host waited for the device during a capture",
                                  "move the wait out of the capture; .item(), .cpu() and print(tensor) wait too"};
    return (struct diagnosis){"unsafe-call", "a call that is not allowed during a capture broke it",
                              "make that call before the capture begins"};
}

static struct site culprit_of(const struct broken_capture *broken)
{
    bool fork_known = broken->first.result == ERROR_UNJOINED && broken->last_fork.stack;
    return fork_known ? broken->last_fork : broken->first.call ? broken->first.site : broken->began;
}

static void report(struct finding *finding)
{
    const struct process *process = finding->processes.items[0];
    const struct broken_capture *broken = finding->subject;
    struct diagnosis diagnosis = diagnose(broken);
    const struct failed_call *first = &broken->first;
    finding->cause = diagnosis.cause;
    finding->headline = diagnosis.headline;
    finding_line(finding, "in", "%s%s", name_processes(&finding->processes),
                 finding->count > 1 ? format(": %s", counted(finding->count, "capture")) : "");
    finding_line(finding, "began", "on thread %lu, at", broken->thread);
    finding_point_to(finding, "recorded", process, broken->began.stack, broken->began.context);
    if (first->result == ERROR_UNJOINED && broken->last_fork.stack) {
        finding_line(finding, "fork", "the last stream to join it did so at");
        finding_point_to(finding, "forked", process, broken->last_fork.stack, broken->last_fork.context);
    }
    if (first->call) {
        finding_line(finding, "broke", "%s failed with error %lu on %s, at", first->call, first->result,
                     first->thread == broken->thread ? "the same thread" : format("thread %lu", first->thread));
        finding_point_to(finding, "failed", process, first->site.stack, first->site.context);
        finding_figure(finding, "error", first->result);
        finding_figure(finding, "thread", first->thread);
    }
    if (diagnosis.help)
        finding_line(finding, "help", "%s", diagnosis.help);
    else
        finding_line(finding, "next", "run with CUDA_LOG_FILE=stderr, and the driver names the call");
}

void check_broken_capture(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    size_t first = findings->count;
    FOR_EACH(process, &job->processes) {
        FOR_EACH(broken, &(*process)->failures.broken_captures) {
            finding_at(findings, RULE_broken_capture, *process, place_of_site(*process, culprit_of(broken)), broken);
        }
    }
    while (first < findings->count)
        report(findings->items[first++]);
}
