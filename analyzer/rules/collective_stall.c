#include "analysis/hangs.h"

#include "analysis/exit_order.h"
#include "support/words.h"

enum { MOST_IN_CYCLE = 3, BUSY_MICROSECONDS = 2000000 };

static const char *name_absent(const struct missing_call *missing_call)
{
    if (missing_call->absent.count)
        return name_processes(&missing_call->absent);
    return format("%s of its %s",
                  as_number(missing_call->communicator->size - missing_call->communicator->members.count),
                  counted(missing_call->communicator->size, "rank"));
}

static const char *name_awaited(const struct missing_call *missing_call)
{
    return missing_call->channel
               ? name_position(missing_call->channel, missing_call->waiters.items[0], missing_call->index)
               : "the creation of a communicator";
}

static bool died_first(const struct job *job, const struct process *process, const struct process *waiter)
{
    return process_died(process) &&
           (process->trace.header.ending == ENDING_EXIT || ended_before(clocks_of(job), process, waiter));
}

static bool may_yet_come(const struct missing_call *missing_call)
{
    bool busy = missing_call->absent.count;
    FOR_EACH(process, &missing_call->absent) {
        busy &= (*process)->trace.running && !(*process)->nccl.waits.count &&
                idle_time_of(*process) < BUSY_MICROSECONDS && (*process)->trace.header.alive_us;
    }
    return busy;
}

static void tell_help(struct finding *finding, const struct process *absent)
{
    if (!strcmp(finding->cause, "left"))
        finding_line(finding, "help", "have every rank make the same number of calls; uneven data is the usual cause");
    else if (!strcmp(finding->cause, "died"))
        finding_line(finding, "next", "read that rank's own output, and its host's log for the out-of-memory killer");
    else if (!strcmp(finding->cause, "deadlock"))
        finding_line(finding, "help", "have all ranks use their communicators in the same order");
    else if (!absent)
        finding_line(finding, "next", "read the output of the ranks that are not listed above");
    else
        finding_line(finding, "next", "while it hangs, `%s %u` on that host shows where it is",
                     process_property(absent, "python") ? "py-spy dump --pid" : "gdb -p", absent->trace.header.pid);
}

static void tell_others(struct finding *finding, const struct hang *hang)
{
    uint64_t others = 0;
    FOR_EACH(missing_call, &hang->missing_calls) {
        if (!missing_call->is_hang || missing_call == hang->root || ++others > (hang->is_cycle ? MOST_IN_CYCLE : 1))
            continue;
        finding_line(finding, others > 1 ? "" : "also", "%s: waiting for %s in %s of communicator %lu",
                     name_members(&missing_call->waiters), name_absent(missing_call), name_awaited(missing_call),
                     missing_call->communicator->number);
    }
    if (others > (hang->is_cycle ? MOST_IN_CYCLE : 1))
        finding_line(finding, "", "... and more, which graphwatch ranks lists");
}

/* A rank that another finding shows to be dead or stuck needs no second one for those who wait for it. */
static bool is_explained(const struct missing_call *root, const finding_list *findings)
{
    bool explained = root->absent.count;
    FOR_EACH(process, &root->absent) {
        const struct wait *closing = wait_for_graphs(*process);
        explained &=
            (is_blamed(*process, findings) && process_died(*process)) ||
            (closing && has_finding(findings, RULE_graph_outlives_communicator) &&
             (*process)->nccl.members.items[closing->member - 1]->identity != root->waiters.items[0]->identity);
    }
    return explained;
}

static void report_shortfall(finding_list *findings, const struct job *job, const struct hang *hang)
{
    const struct missing_call *root = hang->root;
    bool died = root->absent.count && died_first(job, root->absent.items[0], root->waiters.items[0]->process);
    const char *cause = root->absent_have_left ? "left" : hang->is_cycle ? "deadlock" : died ? "died" : "absent";
    struct finding *finding = finding_add(findings, RULE_collective_stall, cause);
    include_shortfall(finding, root);
    finding->severity = may_yet_come(root) ? SEVERITY_NOTE : finding->severity;
    finding->headline =
        format("%s %s %s%s", name_absent(root), may_yet_come(root) ? "did not yet get to" : "never got to",
               name_awaited(root), hang->is_cycle ? ", being held up in another call" : "");
    finding_line(finding, "in", "%s, where %s waited %s", name_communicator(root->communicator),
                 counted(root->waiters.count, "rank"), as_duration(root->waited));
    tell_waiters(finding, root);
    tell_absent(finding, root);
    tell_others(finding, hang);
    tell_help(finding, root->absent.count ? root->absent.items[0] : NULL);
}

/* ---- Hosts run ahead, so ranks can hang though every one of them has issued every call */

static const struct wait *long_wait_of(const struct process *process, const struct policy *policy)
{
    FOR_EACH(wait, &process->nccl.waits) {
        if (wait->follows_collective && process_lifetime(process) >= wait->since + stall_time_of(process, policy))
            return wait;
    }
    return NULL;
}

/* Where in the process's latest turns that call lies, or -1. */
static long turn_holding(const struct process *process, uint64_t identity, uint64_t index)
{
    long found = -1;
    FOR_EACH(turn, &process->nccl.latest_turns) {
        if (process->nccl.members.items[turn->member]->identity == identity && turn->index <= index)
            found = turn - process->nccl.latest_turns.items;
    }
    return found;
}

static void tell_turn(struct finding *finding, const char *label, const struct process *process, struct turn turn)
{
    const struct member *member = process->nccl.members.items[turn.member];
    tell_issue(finding, label, "cause", &(struct channel){.kind = LANE_COLLECTIVES},
               &(member_list){.items = &member, .count = 1}, turn.index);
}

static bool tell_inversion(struct finding *finding, const struct process *one, const struct process *other)
{
    const struct turn *turns = one->nccl.latest_turns.items;
    for (size_t i = one->nccl.latest_turns.count; i-- > 1;) {
        long earlier = turn_holding(other, one->nccl.members.items[turns[i - 1].member]->identity, turns[i - 1].index);
        long later = turn_holding(other, one->nccl.members.items[turns[i].member]->identity, turns[i].index);
        if (later < 0 || earlier <= later)
            continue;
        finding_line(finding, "lead", "%s issued these two, on different communicators, in the opposite order to %s",
                     process_name(other), process_name(one));
        tell_turn(finding, "", one, turns[i - 1]);
        tell_turn(finding, "", one, turns[i]);
        return true;
    }
    return false;
}

static void report_stuck(finding_list *findings, const process_list *stuck, const struct process *dead,
                         const struct policy *policy)
{
    const struct process *first = stuck->items[0];
    const struct wait *wait = long_wait_of(first, policy);
    uint64_t waited = process_lifetime(first) - wait->since;
    struct finding *finding = finding_add(findings, RULE_collective_stall, dead ? "died" : "unknown");
    FOR_EACH(process, stuck) {
        finding_include(finding, *process);
    }
    finding->headline = dead ? format("%s died, and its peers still wait for it", process_name(dead))
                             : "every rank issued the same calls, but they do not finish";
    finding_figure(finding, "waited_microseconds", waited);
    finding_line(finding, "in", "%s: blocked for %s in %s, at", name_processes(stuck), as_duration(waited), wait->call);
    finding_point_to(finding, "blocked", first, wait->site.stack, wait->site.context);
    finding_line(finding, "", "after %s", describe_last_work(first));
    if (dead) {
        tell_absent(finding, &(struct missing_call){.absent = {.items = (struct process **)&dead, .count = 1}});
        return tell_help(finding, dead);
    }
    for (size_t i = 1; i < stuck->count; i++) {
        if (tell_inversion(finding, first, stuck->items[i])) {
            finding->cause = "deadlock";
            return tell_help(finding, dead);
        }
    }
    finding_line(finding, "next",
                 "suspect the network, a GPU, or a rank with no trace: run with NCCL_DEBUG=WARN, and read");
    finding_line(finding, "", "each host's log for Xid errors");
}

static void check_stuck(const struct job *job, const struct policy *policy, finding_list *findings)
{
    process_list stuck = {0};
    size_t peers = 0, idle = 0;
    FOR_EACH(entry, &job->processes) {
        const struct process *process = *entry;
        if (!process->trace.header.alive_us)
            continue;
        peers++;
        idle += process->trace.header.ending != ENDING_EXIT && idle_time_of(process) >= stall_time_of(process, policy);
        if (process->nccl.last_work.what && long_wait_of(process, policy))
            PUSH(&stuck, *entry);
    }
    const struct process *dead = stuck.count ? first_to_die(job, findings) : NULL;
    if (dead && (long_wait_of(dead, policy) || !ended_before(clocks_of(job), dead, stuck.items[0])))
        dead = NULL;
    if (dead ? !is_blamed(dead, findings) : stuck.count && idle == peers && 2 * stuck.count >= peers)
        report_stuck(findings, &stuck, dead, policy);
    RELEASE(&stuck);
}

void check_collective_stall(const struct job *job, const struct policy *policy, finding_list *findings)
{
    if (has_finding(findings, RULE_collective_mismatch))
        return;
    struct hang hang = find_hang(job, policy);
    if (hang.root && !is_explained(hang.root, findings))
        report_shortfall(findings, job, &hang);
    else if (!hang.root && !has_finding(findings, RULE_graph_outlives_communicator))
        check_stuck(job, policy, findings);
    release_hang(&hang);
}
