#include "stale_evidence.h"

#include "support/words.h"

const char *describe_staleness(const struct stale_use *use)
{
    if (use->story.remapped)
        return "was unmapped and mapped again under NCCL, which registered the old pages";
    return (const char *[]){"was freed", "was freed, and now has another owner",
                            "was given back to the driver"}[use->staleness];
}

const char *describe_holder(const struct story *story)
{
    if (story->collective)
        return format("a buffer of %s", story->what);
    return story->argument ? format("argument %d of %s", story->argument, story->what) : format("a %s", story->what);
}

static void tell_event(struct finding *finding, const char *label, const char *role, const char *what,
                       const struct process *process, struct site site)
{
    finding_line(finding, label, "%s", what);
    finding_point_to(finding, role, process, site.stack, site.context);
}

void tell_story(struct finding *finding, const struct process *process, const struct stale_use *use)
{
    const struct story *story = &use->story;
    tell_event(finding, "story", "allocated",
               format("%s%s allocated at", as_bytes(story->size), story->pinned ? " of pinned host memory" : ""),
               process, story->allocated);
    tell_event(finding, "", "captured", format("captured as %s at", describe_holder(story)), process, story->captured);
    bool unmapped_later = story->unmapped.stack && story->unmapped.stack != story->freed.stack;
    if (!story->freed.stack && process->thinned.exists)
        finding_line(finding, "", "freed in the part of the run that the size cap dropped");
    else if (story->freed.stack || !unmapped_later)
        tell_event(finding, "", "freed", story->remapped ? "unmapped at" : "freed at", process, story->freed);
    if (unmapped_later && use->staleness == STALE_UNMAPPED)
        tell_event(finding, "", "unmapped", "unmapped at", process, story->unmapped);
    if (use->staleness == STALE_REUSED)
        tell_event(finding, "", "owner", "now owned by what was allocated at", process, story->owner);
    tell_event(finding, "", "replayed", "replayed at", process, story->replayed);
}

/* A replay that a later synchronisation saw finish well did not cause the fault. */
bool explains_fault(const struct process *process, const struct stale_use *use)
{
    const struct fault *fault = &process->mishaps.fault;
    if (!fault->call.call || !use->addresses || use->story.position > fault->position)
        return false;
    FOR_EACH(recording, &fault->unfinished) {
        if ((*recording)->id == use->story.recording->id)
            return true;
    }
    return false;
}

void tell_fault(struct finding *finding, const char *label, const struct process *process)
{
    const struct fault *fault = &process->mishaps.fault;
    finding_line(finding, label, "%s then failed with error %lu (%s), at", fault->call.call, fault->call.result,
                 fault->description);
    finding_point_to(finding, "failed", process, fault->call.site.stack, fault->call.site.context);
    finding_figure(finding, "error", fault->call.result);
}
