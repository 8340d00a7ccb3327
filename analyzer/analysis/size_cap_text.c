#include "size_cap_text.h"

#include "support/words.h"

const char *describe_size_cap(const struct process *process)
{
    const struct dropped_part *dropped = &process->dropped;
    if (!dropped->exists)
        return NULL;
    return format("to stay under GRAPHWATCH_MAX_SIZE the trace keeps only recordings and totals of its middle part, so "
                  "%s, and stale addresses are judged from the rest",
                  dropped->last_step > dropped->first_step ? "the steps there are estimated"
                                                           : "the steps there are not counted");
}

const char *describe_size_cap_losses(const struct process *process)
{
    static const char *const losses[] = {[OMITS_RECORDINGS] = "some recordings, which are neither listed nor counted",
                                         [OMITS_FAILURES] = "some failed calls and faulty captures",
                                         [OMITS_OUT_OF_MEMORY] = "the times that memory ran out"};
    const char *text = NULL;
    uint64_t unchecked = 0;
    FOR_EACH(recording, &process->history.recordings) {
        unchecked += (*recording)->lacks_addresses && (*recording)->last_launch_pass > process->dropped.last_pass;
    }
    if (process->dropped.exists && unchecked)
        text = "the addresses of some graphs that still run, which cannot be checked for staleness";
    for (size_t what = 0; what < COUNT_OF(losses); what++)
        if (losses[what] && process->dropped.omissions & 1u << what)
            text = text ? format("%s; %s", text, losses[what]) : losses[what];
    return text ? format("the middle part also lacks %s", text) : NULL;
}
