#include "exit_order.h"

#include "hangs.h"
#include "support/words.h"

/* Ranks finish creating a communicator up to a second apart, and free-running clocks drift by up to 100 ppm. */
enum { ANCHOR_ERROR_MICROSECONDS = 1000000, TICKS_PER_TICK_OF_DRIFT = 10000 };
/* Above this, a shell or a handler is passing on the signal that stopped the job. */
enum { HIGHEST_OWN_STATUS = 128 };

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
        margin = ANCHOR_ERROR_MICROSECONDS / 2 + end / TICKS_PER_TICK_OF_DRIFT;
    }
    /* A busy machine may let the heartbeat skip, and one that has stopped says nothing of the end. */
    bool exited = header->ending == ENDING_EXIT, beats = false;
    FOR_EACH(member, &process->nccl.members) {
        beats |= (*member)->size > 1 && !(*member)->was_drained && header->alive_us;
    }
    if (!exited && (process->trace.running || !beats || header->stop_errno))
        return (struct span){end - (int64_t)margin, unknown.latest};
    return (struct span){end - (int64_t)margin, end + (int64_t)margin + (exited ? 0 : 3 * TRACE_HEARTBEAT_US)};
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

bool is_blamed(const struct process *process, const finding_list *findings)
{
    FOR_EACH(finding, findings) {
        bool is_fatal = (*finding)->rule == RULE_device_fault || (*finding)->rule == RULE_out_of_memory ||
                        (*finding)->rule == RULE_stale_address || (*finding)->rule == RULE_broken_capture;
        for (size_t i = 0; is_fatal && (*finding)->severity == SEVERITY_ERROR && i < (*finding)->processes.count; i++)
            if ((*finding)->processes.items[i] == process)
                return true;
    }
    return false;
}

static bool failed_by_itself(const struct process *process, const finding_list *findings)
{
    const struct trace_header *header = &process->trace.header;
    return is_blamed(process, findings) ||
           (header->ending == ENDING_EXIT && header->exit_status <= HIGHEST_OWN_STATUS && !nccl_error_of(process));
}

static const struct process *earliest_by_clock(const process_list *dead, struct clocks clocks)
{
    const struct process *earliest = dead->items[0];
    FOR_EACH(process, dead) {
        earliest = ended_before(clocks, *process, earliest) ? *process : earliest;
    }
    FOR_EACH(process, dead) {
        if (*process != earliest && !ended_before(clocks, earliest, *process))
            return NULL;
    }
    return earliest;
}

/* Of the latest run, if several are read together. */
static process_list dead_of(const struct job *job)
{
    process_list dead = {0};
    FOR_EACH(process, &job->processes) {
        if ((*process)->run == (job->run ?: job->runs) && (*process)->rank >= 0 && process_died(*process))
            PUSH(&dead, *process);
    }
    return dead;
}

/* A rank that fails can take longer to wind up than its peers take to be killed, so its cause comes before the clock.
 */
const struct process *first_to_die(const struct job *job, const finding_list *findings)
{
    process_list dead = dead_of(job), blamed = {0}, failed = {0}, unwarned = {0};
    FOR_EACH(process, &dead) {
        if (is_blamed(*process, findings))
            PUSH(&blamed, *process);
        if (failed_by_itself(*process, findings))
            PUSH(&failed, *process);
        if (!nccl_error_of(*process))
            PUSH(&unwarned, *process);
    }
    const struct process *first = blamed.count == 1 ? blamed.items[0]
                                  : dead.count      ? earliest_by_clock(&dead, clocks_of(job))
                                                    : NULL;
    first = first ? first : failed.count == 1 ? failed.items[0] : unwarned.count == 1 ? unwarned.items[0] : NULL;
    RELEASE(&dead);
    RELEASE(&blamed);
    RELEASE(&failed);
    RELEASE(&unwarned);
    return first;
}

/* Ranks that hang are killed in the end, in no order that means anything. */
static bool hung_while_alive(const finding_list *findings)
{
    FOR_EACH(finding, findings) {
        if ((*finding)->rule == RULE_collective_mismatch || (*finding)->rule == RULE_graph_outlives_communicator ||
            ((*finding)->rule == RULE_collective_stall && strcmp((*finding)->cause ?: "", "died") != 0))
            return true;
    }
    return false;
}

const char *describe_deaths(const struct job *job, const finding_list *findings)
{
    if (hung_while_alive(findings))
        return NULL;
    process_list dead = dead_of(job), followers = {0};
    const struct process *first = first_to_die(job, findings);
    const char *text = NULL;
    FOR_EACH(process, &dead) {
        if (*process != first)
            PUSH(&followers, *process);
    }
    if (first && job->processes.count > 1)
        text = format("%s %s: it %s%s%s", process_name(first), followers.count ? "died first" : "alone died",
                      describe_ending(first),
                      first->nccl.last_work.what ? format(", after %s", describe_last_work(first)) : "",
                      followers.count ? format("; %s followed", name_processes(&followers)) : "");
    else if (followers.count > 1)
        text = format("nothing shows that one of %s died before the others", name_processes(&followers));
    RELEASE(&dead);
    RELEASE(&followers);
    return text;
}
