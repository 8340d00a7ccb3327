#include "choose.h"

#include "analysis/leaks.h"
#include "gate/inconclusive.h"
#include "support/words.h"

#include <stdio.h>

process_list choose_processes(const struct job *job, const struct options *options, bool all, process_measure *measure)
{
    process_list chosen = {0};
    FOR_EACH(process, &job->processes) {
        if (options->rank != NO_LIMIT && (uint64_t)MAX((*process)->rank, 0) != options->rank)
            continue;
        if (all || !chosen.count)
            PUSH(&chosen, *process);
        else if (measure(*process) > measure(chosen.items[0]))
            chosen.items[0] = *process;
    }
    if (!chosen.count)
        fatal("there is no trace of rank %lu; the traces hold %s", options->rank, name_processes(&job->processes));
    return chosen;
}

void print_left_out(const struct job *job, const process_list *chosen)
{
    if (chosen->count < job->processes.count)
        printf("\nThe traces hold %s; --rank N chooses another.\n", name_processes(&job->processes));
    if (notice_of_runs(job))
        printf("\n%s %s\n", styled(STYLE_CYAN, "notice:"), notice_of_runs(job));
}

struct moment choose_moment(const struct process *process, const struct device *device, const struct options *options)
{
    const struct dropped_part *dropped = &process->dropped;
    if (dropped->exists &&
        ((options->at == WHEN_STEP && options->at_value >= dropped->first_step &&
          options->at_value < dropped->last_step) ||
         (options->at == WHEN_TIME && options->at_value > dropped->began && options->at_value < dropped->ended)))
        fatal("--at: the size cap dropped the detail of %s from %s to %s, about steps %s to %s", process_name(process),
              as_duration(dropped->began), as_duration(dropped->ended), as_number(dropped->first_step),
              as_number(dropped->last_step));
    switch (options->at) {
    case WHEN_PEAK:
        return (struct moment){AT_POSITION, device->peak_position, 0};
    case WHEN_STEP:
        if (options->at_value > process->steps.step)
            fatal("--at %lu: %s has %s. A time needs a unit, as in --at %lus", options->at_value, process_name(process),
                  counted(process->steps.step, "step"), options->at_value);
        return (struct moment){AT_STEP, options->at_value, 0};
    case WHEN_TIME:
        if (options->at_value > process->duration)
            fatal("--at %s: the trace of %s lasts %s", as_duration(options->at_value), process_name(process),
                  as_duration(process->duration));
        return (struct moment){AT_TIME, options->at_value, 0};
    default:
        return (struct moment){AT_POSITION,
                               ran_out_of_memory(process) ? process->out_of_memory.position : process->last_event, 0};
    }
}

uint64_t recordings_of(const struct process *process)
{
    return process->history.recordings.count;
}

uint64_t peak_memory_of(const struct process *process)
{
    return process->peak_held;
}
