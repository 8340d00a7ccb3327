#include "gpu_time_text.h"

#include "support/words.h"

/* A job that exits need not have waited for its last launches, so those of its last moments mean nothing. */
enum { LONG_WAIT_US = 3000000 };

const char *describe_gpu_time(const struct process *process)
{
    const struct gpu_time *gpu = &process->history.gpu;
    if (!gpu->was_on)
        return NULL;
    uint64_t untimed = process->launches - MIN(process->launches, gpu->timed_launches);
    return format("%s in %s%s; no graph ran during %s of recording", as_duration(gpu->nanoseconds / 1000),
                  counted(gpu->timed_launches, "replay"),
                  untimed ? format(" (%s more went untimed)", as_number(untimed)) : "",
                  as_duration(gpu->idle_nanoseconds / 1000));
}

const char *describe_unfinished_launches(const struct process *process)
{
    const struct gpu_time *gpu = &process->history.gpu;
    bool faulted = process->failures.fault.call.call;
    bool ended_well = process->trace.header.ending == ENDING_EXIT && !process_died(process);
    if (!gpu->unfinished.count || gpu->problem)
        return NULL;
    const struct gpu_launch *first = &gpu->unfinished.items[0];
    uint64_t waited = first->unfinished_at - MIN(first->unfinished_at, first->time);
    if (!faulted && (ended_well || waited < LONG_WAIT_US))
        return NULL;
    const char *launch =
        format("recording %s, replayed at %s in step %s", as_number(first->recording->id),
               place_name(own_place(process, first->stack, first->recording->context)), as_number(MAX(first->step, 1)));
    const char *later =
        gpu->unfinished.count > 1 ? format(", nor had %s", counted(gpu->unfinished.count - 1, "later launch")) : "";
    if (faulted)
        return format("%s, had not been seen to finish%s", launch, later);
    return format("the GPU may be stuck: %s, had not finished %s later%s", launch, as_duration(waited), later);
}

const char *describe_missing_gpu_time(const struct process *process)
{
    const struct gpu_time *gpu = &process->history.gpu;
    if (!gpu->problem)
        return NULL;
    return format("GPU time was %s: %s", gpu->was_on ? "recorded for only part of the run" : "not recorded",
                  gpu->problem);
}
