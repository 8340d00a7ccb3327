#include "step_range.h"

static const char *names_seen(const process_list *processes)
{
    FOR_EACH(process, processes) {
        const char *names = NULL;
        FOR_EACH(name, &(*process)->steps.range_names) {
            names = names ? format("%s, '%s'", names, *name) : format("'%s'", *name);
        }
        if (names)
            return format("the first names are %s. A pattern may hold wildcards, as in 'step *'", names);
    }
    return "the traces hold no NVTX range or mark";
}

void require_step_range(const process_list *processes)
{
    process_list lacking = {0};
    bool ended_early = false;
    FOR_EACH(process, processes) {
        if (step_range() && !(*process)->steps.from_ranges)
            PUSH(&lacking, *process);
        ended_early |= process_died(*process);
    }
    /* A job that died before its first step still has findings to give. */
    if (lacking.count && lacking.count == processes->count && !ended_early)
        fatal("--step-range '%s' matches nothing: %s", step_range(), names_seen(processes));
    if (lacking.count)
        complain("--step-range '%s' matches nothing in %s, so steps are inferred there", step_range(),
                 name_processes(&lacking));
    RELEASE(&lacking);
}
