/* The words that the rules on hangs share. */
#include "analysis/hangs.h"

#include "analysis/exit_order.h"
#include "support/words.h"

enum { MOST_ABSENT = 2 };

const char *describe_last_work(const struct process *process)
{
    return format("%s at %s", process->nccl.last_work.what,
                  place_name(place_of_site(process, process->nccl.last_work.site)));
}

static const char *name_member(const struct member *member)
{
    return name_members(&(member_list){.items = &member, .count = 1});
}

const char *name_position(const struct channel *channel, const struct member *member, uint64_t index)
{
    if (!channel->sender)
        return format("%s %s", channel->kind == LANE_SET_UP ? "set-up call" : "collective", as_number(index + 1));
    return member == channel->sender ? format("send %s to %s", as_number(index + 1), name_member(channel->receiver))
                                     : format("receive %s from %s", as_number(index + 1), name_member(channel->sender));
}

void tell_issue(struct finding *finding, const char *label, const char *role, const struct channel *channel,
                const member_list *members, uint64_t index)
{
    const struct sequence *sequence = sequence_in(channel, members->items[0]);
    struct issue issue;
    if (!sequence_at(sequence, index, &issue))
        return;
    const struct call *call = &sequence->calls.items[issue.call];
    finding_line(finding, label, "%s: %s, %s", name_members(members), describe_issue(sequence, issue),
                 call->captured ? "in a replay; captured at" : "at");
    finding_point_to(finding, role, members->items[0]->process, call->site.stack, call->site.context);
}

static void tell_waits(struct finding *finding, const char *opening, const struct process *process, const char *role)
{
    if (!process->nccl.waits.count)
        return;
    const struct wait *wait = process->nccl.waits.items;
    finding_line(finding, "", "%s in %s, at", opening, wait->call);
    finding_point_to(finding, role, process, wait->site.stack, wait->site.context);
}

void tell_waiters(struct finding *finding, const struct missing_call *missing_call)
{
    const struct member *first = missing_call->waiters.items[0];
    if (!missing_call->channel) {
        finding_line(finding, "wait", "%s: in its creation, at", name_members(&missing_call->waiters));
        finding_point_to(finding, "waiting", first->process, first->created.stack, first->created.context);
        return;
    }
    tell_issue(finding, "wait", "waiting", missing_call->channel, &missing_call->waiters, missing_call->index);
    if (missing_call->channel->kind != LANE_SET_UP)
        tell_waits(finding, "the host is blocked", first->process, "blocked");
}

static void tell_one_absent(struct finding *finding, const struct process *process, const char *label)
{
    uint64_t idle = idle_time_of(process);
    const struct site *site = &process->nccl.last_work.site;
    const char *fate =
        process->trace.header.ending == ENDING_EXIT || idle < 2 * TRACE_HEARTBEAT_US
            ? describe_ending(process)
            : format("%s, and did nothing on the GPU for its last %s", describe_ending(process), as_duration(idle));
    if (!process->nccl.last_work.what)
        return finding_line(finding, label, "%s %s", process_name(process), fate);
    finding_line(finding, label, "%s (on %s) %s", process_name(process),
                 process_property(process, "host") ?: "an unknown host", fate);
    finding_line(finding, "", "the last that it did: %s, at", process->nccl.last_work.what);
    finding_point_to(finding, "cause", process, site->stack, site->context);
    tell_waits(finding, "since then it is", process, "blocked");
}

void tell_absent(struct finding *finding, const struct missing_call *missing_call)
{
    const struct process *shown[MOST_ABSENT];
    size_t count = 0;
    FOR_EACH(entry, &missing_call->absent) {
        const struct process *process = *entry;
        bool repeats = count == MOST_ABSENT;
        for (size_t i = 0; !repeats && i < count; i++)
            repeats = same_place(place_of_site(process, process->nccl.last_work.site),
                                 place_of_site(shown[i], shown[i]->nccl.last_work.site));
        if (repeats)
            continue;
        tell_one_absent(finding, process, count ? "" : "away");
        shown[count++] = process;
    }
}

void include_members(struct finding *finding, const member_list *members)
{
    FOR_EACH(member, members) {
        PUSH(&finding->processes, (*member)->process);
    }
    order_processes(&finding->processes);
}

void include_shortfall(struct finding *finding, const struct missing_call *missing_call)
{
    FOR_EACH(process, &missing_call->absent) {
        PUSH(&finding->processes, *process);
    }
    include_members(finding, &missing_call->waiters);
    finding_figure(finding, "communicator", missing_call->communicator->number);
    finding_figure(finding, "position", missing_call->channel ? missing_call->index + 1 : 0);
    finding_figure(finding, "waited_microseconds", missing_call->waited);
    if (missing_call->absent.count && missing_call->absent.items[0]->rank >= 0)
        finding_figure(finding, "guilty_rank", missing_call->absent.items[0]->rank);
}
