#include "gpu_time_text.h"

#include "support/words.h"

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

const struct gpu_launch *first_unfinished_launch(const struct process *process)
{
    const struct gpu_time *gpu = &process->history.gpu;
    return gpu->problem || !gpu->unfinished.count ? NULL : gpu->unfinished.items;
}

const char *name_launch(uint64_t recording, struct place place, uint64_t step)
{
    return format("recording %s, replayed at %s in step %s", as_number(recording), place_name(place),
                  as_number(MAX(step, 1)));
}

const char *mention_later_launches(uint64_t count)
{
    return count ? format(", nor had %s", counted(count, "later launch")) : "";
}

const char *describe_stuck_launch(const struct process *process)
{
    const struct gpu_launch *first = first_unfinished_launch(process);
    bool ended_well = process->trace.header.ending == ENDING_EXIT && !process_died(process);
    uint64_t waited = first ? first->unfinished_at - MIN(first->unfinished_at, first->time) : 0;
    if (process->failures.fault.call.call || ended_well || waited < STUCK_LAUNCH)
        return NULL;
    return format("the GPU may be stuck: %s, had not finished %s later%s",
                  name_launch(first->recording->id, place_of_stack(process, first->stack, first->recording->context),
                              first->step),
                  as_duration(waited), mention_later_launches(process->history.gpu.unfinished.count - 1));
}

const char *describe_missing_gpu_time(const struct process *process)
{
    const struct gpu_time *gpu = &process->history.gpu;
    if (!gpu->problem)
        return NULL;
    return format("GPU time was %s: %s", gpu->was_on ? "recorded for only part of the run" : "not recorded",
                  gpu->problem);
}
