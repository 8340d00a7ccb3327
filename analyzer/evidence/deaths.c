#include "deaths.h"

#include "analysis/exit_order.h"

const char *describe_last_work(const struct process *process)
{
    return format("%s at %s", process->nccl.last_work.what,
                  place_name(place_of_site(process, process->nccl.last_work.site)));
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
    return is_blamed(process, findings) || (process_failed_itself(process) && !nccl_error_of(process));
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
        if ((*process)->run == (job->run ?: job->runs) && (*process)->rank >= 0 && process_died(*process) &&
            !(*process)->interrupted_at)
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
            ((*finding)->rule == RULE_collective_stall && !has_cause(*finding, "died")))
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
                      first->nccl.last_work.what
                          ? format(", after %s%s", starts_with(first->nccl.last_work.what, "nccl") ? "" : "it ",
                                   describe_last_work(first))
                          : "",
                      followers.count ? format("; %s followed", name_processes(&followers)) : "");
    else if (followers.count > 1)
        text = format("nothing shows that one of %s died before the others", name_processes(&followers));
    RELEASE(&dead);
    RELEASE(&followers);
    return text;
}
