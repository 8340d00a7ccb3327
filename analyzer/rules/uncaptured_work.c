#include "gate/gate.h"

#include "support/words.h"

static bool has_work_of(const struct process *process, uint64_t capture, bool stray)
{
    FOR_EACH(work, &process->failures.stray_work) {
        if (work->capture_id == capture && (work->what != NULL) == stray)
            return true;
    }
    return false;
}

static void report(struct finding *finding)
{
    const struct process *process = finding->processes.items[0];
    const struct stray_work *work = finding->subject;
    bool empty = has_work_of(process, work->capture_id, false);
    finding->cause = work->what ? "other-stream" : "empty";
    finding->headline = work->what ? format("work went to a stream outside the capture, so replays skip it%s",
                                            empty ? "; the graph is empty" : "")
                                   : "a capture came out empty, so its replays do nothing";
    finding_line(finding, "in", "%s, in the capture that began at", name_processes(&finding->processes));
    finding_point_to(finding, "recorded", process, work->capture.stack, work->capture.context);
    if (!work->what) {
        finding_line(finding, "help", "issue the work inside the capture, on its stream and its device");
        return;
    }
    finding_line(finding, "ran", "%s, only while capturing, from", work->what);
    finding_point_to(finding, "missed", process, work->site.stack, work->site.context);
    finding_line(finding, "help",
                 "use the capturing stream, or make the other stream wait for it first and join it back after");
}

void check_uncaptured_work(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    size_t first = findings->count;
    FOR_EACH(process, &job->processes) {
        FOR_EACH(work, &(*process)->failures.stray_work) {
            /* All that missed one capture shares a cause, and explains why it is empty. */
            if (work->what || !has_work_of(*process, work->capture_id, true))
                finding_at(findings, RULE_uncaptured_work, *process, place_of_site(*process, work->capture), work);
        }
    }
    while (first < findings->count)
        report(findings->items[first++]);
}
