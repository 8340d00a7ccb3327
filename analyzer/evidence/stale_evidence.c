#include "stale_evidence.h"

JSON_FIGURE(ERROR, "error", ID);
SUBJECT(FAILED_CALL, "failed-call", "failed"); /* its kind is the driver's name for the error */
TEXT_FIGURE(ARGUMENT, "argument", ID);
TEXT_FIGURE(OF_COLLECTIVE, "of_collective", FLAG);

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

void describe_stale_use(struct subject *subject, const struct stale_use *use)
{
    subject->name = use->history.what;
    subject->ranks = use->history.operand ?: "";
    subject->kind = use->history.remapped ? "remapped" : staleness_name(use->staleness);
    SET_FIGURE(subject, ARGUMENT, use->history.argument);
    SET_FIGURE(subject, OF_COLLECTIVE, use->history.collective);
}

const char *staleness_name(enum staleness staleness)
{
    return (const char *[]){"freed", "reused", "unmapped"}[staleness];
}

const char *name_holder(const struct subject *use)
{
    if (FIGURE(use, OF_COLLECTIVE))
        return format("a buffer of %s", use->name);
    if (*use->ranks)
        return format("%s%s of %s", strchr(use->ranks, ' ') ? "" : "operand ", use->ranks, use->name);
    return FIGURE(use, ARGUMENT) ? format("argument %s of %s", SPELLED(use, ARGUMENT), use->name)
                                 : format("a %s", use->name);
}

const char *name_fate(const struct subject *use)
{
    return is_kind(use, "remapped")
               ? "was unmapped and mapped again under NCCL, which keeps the pages that it registered"
           : is_kind(use, "unmapped") ? "was given back to the driver"
           : is_kind(use, "reused")   ? "was freed, and now has another owner"
                                      : "was freed";
}

void add_fault(struct finding *finding)
{
    const struct fault *fault = &finding->speaker->failures.fault;
    struct subject *call = add_site(finding, FAILED_CALL, finding->speaker, fault->call.site);
    call->name = fault->call.call;
    call->kind = fault->description;
    SET_FIGURE(finding, ERROR, fault->call.result);
}

const char *name_fault(const struct finding *finding)
{
    return has_subject(finding, FAILED_CALL) ? subject_of(finding, FAILED_CALL)->kind : NULL;
}

void say_fault(struct wording *wording, const char *label, const struct finding *finding)
{
    const struct subject *call = subject_of(finding, FAILED_CALL);
    say(wording, label, "%s then failed with error %s (%s), at", call->name, SPELLED(finding, ERROR), call->kind);
    say_site(wording, call);
}
