#include "exit_order.h"

struct clocks clocks_of(const struct job *job)
{
    struct clocks clocks = {.on_one_host = true};
    const char *host = process_property(job->processes.items[0], "host") ?: "";
    FOR_EACH(process, &job->processes) {
        clocks.on_one_host &= !strcmp(process_property(*process, "host") ?: "", host);
    }
    size_t most = 0;
    FOR_EACH(communicator, &job->communicators) {
        if ((*communicator)->members.count > most) {
            most = (*communicator)->members.count;
            clocks.anchor = (*communicator)->members.items[0]->identity;
        }
    }
    return clocks;
}

/* The earliest and the latest that the process's end can have been. */
struct span {
    int64_t earliest, latest;
};

static struct span end_of(struct clocks clocks, const struct process *process)
{
    static const struct span unknown = {INT64_MIN / 2, INT64_MAX / 2};
    const struct trace_header *header = &process->trace.header;
    uint64_t lifetime = MIN(process_lifetime(process), (uint64_t)INT64_MAX / 8), margin = 0;
    int64_t end = (int64_t)(header->start_us % (INT64_MAX / 8) + lifetime);
    if (!clocks.on_one_host) {
        uint64_t anchor = 0;
        FOR_EACH(member, &process->nccl.members) {
            anchor = !anchor && (*member)->identity == clocks.anchor ? (*member)->ready_time : anchor;
        }
        if (!anchor || anchor > lifetime)
            return unknown;
        end = (int64_t)(lifetime - anchor);
        margin = CREATION_SPREAD / 2 + end / (1000000 / CLOCK_DRIFT_PPM);
    }
    /* A busy machine may let the heartbeat skip, and one that has stopped says nothing of the end. */
    bool exited = header->ending == ENDING_EXIT, beats = false;
    FOR_EACH(member, &process->nccl.members) {
        beats |= (*member)->size > 1 && !(*member)->was_drained && header->alive_us;
    }
    if (!exited && (process->trace.running || !beats || header->stop_errno))
        return (struct span){end - (int64_t)margin, unknown.latest};
    return (struct span){end - (int64_t)margin,
                         end + (int64_t)margin + (exited ? 0 : HEARTBEATS_MISSED * TRACE_HEARTBEAT_US)};
}

uint64_t ended_before(struct clocks clocks, const struct process *a, const struct process *b)
{
    int64_t latest = end_of(clocks, a).latest, earliest = end_of(clocks, b).earliest;
    return latest < earliest ? earliest - latest : 0;
}

const char *describe_ending(const struct process *process)
{
    const struct trace_header *header = &process->trace.header;
    if (header->ending == ENDING_EXIT)
        return format("exited with status %u", header->exit_status);
    return process->trace.running ? "is still running" : "was killed";
}

uint64_t nccl_error_of(const struct process *process)
{
    FOR_EACH(member, &process->nccl.members) {
        if ((*member)->error)
            return (*member)->error;
    }
    return 0;
}
