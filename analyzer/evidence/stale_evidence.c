#include "stale_evidence.h"

#include "support/words.h"

const char *describe_staleness(const struct stale_use *use)
{
    if (use->history.remapped)
        return "was unmapped and mapped again under NCCL, which registered the old pages";
    return (const char *[]){"was freed", "was freed, and now has another owner",
                            "was given back to the driver"}[use->staleness];
}

const char *describe_holder(const struct address_history *history)
{
    if (history->collective)
        return format("a buffer of %s", history->what);
    return history->argument ? format("argument %d of %s", history->argument, history->what)
                             : format("a %s", history->what);
}

static void tell_event(struct finding *finding, const char *label, const char *role, const char *what,
                       const struct process *process, struct site site)
{
    finding_line(finding, label, "%s", what);
    finding_point_to(finding, role, process, site.stack, site.context);
}

void tell_story(struct finding *finding, const struct process *process, const struct stale_use *use)
{
    const struct address_history *history = &use->history;
    tell_event(finding, "story", "allocated",
               format("%s%s allocated at", as_bytes(history->size), history->pinned ? " of pinned host memory" : ""),
               process, history->allocated);
    tell_event(finding, "", "captured", format("captured as %s at", describe_holder(history)), process,
               history->captured);
    bool unmapped_later = history->unmapped.stack && history->unmapped.stack != history->freed.stack;
    if (!history->freed.stack && process->dropped.exists)
        finding_line(finding, "", "freed in the part of the run that the size cap dropped");
    else if (history->freed.stack || !unmapped_later)
        tell_event(finding, "", "freed", history->remapped ? "unmapped at" : "freed at", process, history->freed);
    if (unmapped_later && use->staleness == STALE_UNMAPPED)
        tell_event(finding, "", "unmapped", "unmapped at", process, history->unmapped);
    if (use->staleness == STALE_REUSED)
        tell_event(finding, "", "owner", "now owned by what was allocated at", process, history->owner);
    tell_event(finding, "", "replayed", "replayed at", process, history->replayed);
}

/* A replay that a later synchronisation saw finish well did not cause the fault. */
bool explains_fault(const struct process *process, const struct stale_use *use)
{
    const struct fault *fault = &process->failures.fault;
    if (!fault->call.call || !use->addresses || use->history.position > fault->position)
        return false;
    FOR_EACH(recording, &fault->unfinished) {
        if ((*recording)->id == use->history.recording->id)
            return true;
    }
    return false;
}

void tell_fault(struct finding *finding, const char *label, const struct process *process)
{
    const struct fault *fault = &process->failures.fault;
    finding_line(finding, label, "%s then failed with error %lu (%s), at", fault->call.call, fault->call.result,
                 fault->description);
    finding_point_to(finding, "failed", process, fault->call.site.stack, fault->call.site.context);
    finding_figure(finding, "error", fault->call.result);
}
