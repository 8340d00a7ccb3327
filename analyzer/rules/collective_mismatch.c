#include "analysis/hangs.h"

#include "support/words.h"

enum { MOST_SIDES = 3 };

/* The members that issued the same call at the place where they differ. */
struct side {
    uint64_t signature;
    struct call call;
    uint64_t count;
    member_list members;
};

typedef VECTOR(struct side) side_list;

static int by_size(const void *a, const void *b)
{
    const struct side *left = a, *right = b;
    return ORDER(right->members.count, left->members.count)
               ?: ORDER(left->members.items[0]->rank, right->members.items[0]->rank);
}

/* The largest comes first. */
static side_list sides_of(const struct channel *channel)
{
    side_list sides = {0};
    member_list members = members_of_channel(channel);
    FOR_EACH(member, &members) {
        const struct sequence *sequence = sequence_in(channel, *member);
        struct issue issue;
        if (!sequence_at(sequence, channel->differs_at, &issue))
            continue;
        size_t at = 0;
        while (at < sides.count && sides.items[at].signature != issue_signature(sequence, issue))
            at++;
        if (at == sides.count)
            PUSH(&sides,
                 (struct side){issue_signature(sequence, issue), sequence->calls.items[issue.call], issue.count, {0}});
        PUSH(&sides.items[at].members, *member);
    }
    RELEASE(&members);
    SORT(&sides, by_size);
    return sides;
}

static const char *difference_of(const struct channel *channel, const struct side *a, const struct side *b)
{
    return !channel->sender && strcmp(a->call.name, b->call.name) != 0 ? "kind"
           : a->call.type != b->call.type                              ? "type"
           : a->count != b->count                                      ? "size"
           : a->call.root != b->call.root                              ? "root"
                                                                       : "operation";
}

static bool have_same_place(const struct side *a, const struct side *b)
{
    return same_place(place_of_site(a->members.items[0]->process, a->call.site),
                      place_of_site(b->members.items[0]->process, b->call.site));
}

static void tell_sides(struct finding *finding, const struct channel *channel, const side_list *sides)
{
    const struct side *most = &sides->items[0], *odd = &sides->items[1];
    bool has_majority = most->members.count > odd->members.count;
    const char *position = name_position(channel, channel->sender, channel->differs_at);
    finding->cause = difference_of(channel, most, odd);
    finding->headline = channel->sender ? format("a send and its receive differ in %s", finding->cause)
                        : has_majority && sides->count == 2
                            ? format("%s of %s differs in %s from that of %s", position, name_members(&odd->members),
                                     finding->cause, counted(most->members.count, "other rank"))
                            : format("the ranks' calls differ in %s at %s", finding->cause, position);
    finding_line(finding, "in", "%s, at %s%s", name_communicator(channel->communicator), position,
                 !channel->differs_at || most->members.items[0]->process->nccl.was_capped ? ""
                                                                                          : "; all before it agree");
    for (size_t i = 1; i < MIN(sides->count, MOST_SIDES); i++)
        tell_issue(finding, has_majority ? "odd" : "one", "cause", channel, &sides->items[i].members,
                   channel->differs_at);
    if (sides->count > MOST_SIDES)
        finding_line(finding, "", "... and %s more", counted(sides->count - MOST_SIDES, "different call"));
    tell_issue(finding, has_majority ? "most" : "other", "expected", channel, &most->members, channel->differs_at);
    if (has_majority && odd->members.items[0]->process->rank >= 0)
        finding_figure(finding, "guilty_rank", odd->members.items[0]->process->rank);
    finding_line(finding, "help", "%s",
                 channel->sender ? "give both sides the same count and type; send the shape first if it varies"
                 : have_same_place(most, odd)
                     ? "give that call the same arguments on every rank: pad the tensor, or agree on its size first"
                     : "the ranks took different branches; have all of them make the same calls in the same order");
}

static bool report_difference(finding_list *findings, const struct channel *channel, uint64_t others)
{
    side_list sides = sides_of(channel);
    bool differs = sides.count > 1;
    if (differs) {
        struct finding *finding = finding_add(findings, RULE_collective_mismatch, NULL);
        FOR_EACH(side, &sides) {
            FOR_EACH(member, &side->members) {
                PUSH(&finding->processes, (*member)->process);
            }
        }
        order_processes(&finding->processes);
        finding_figure(finding, "communicator", channel->communicator->number);
        finding_figure(finding, "position", channel->differs_at + 1);
        tell_sides(finding, channel, &sides);
        if (others)
            finding_line(finding, "also", "calls differ in %s more; graphwatch ranks lists them",
                         counted(others, "place"));
    }
    FOR_EACH(side, &sides) {
        RELEASE(&side->members);
    }
    RELEASE(&sides);
    return differs;
}

static void report_unmatched(finding_list *findings, const struct missing_call *missing_call)
{
    const struct member *waiter = missing_call->waiters.items[0];
    bool is_send = waiter == missing_call->channel->sender;
    struct finding *finding = finding_add(findings, RULE_collective_mismatch, "unmatched");
    include_shortfall(finding, missing_call);
    finding->headline =
        format("%s's %s has no %s", name_members(&missing_call->waiters),
               name_position(missing_call->channel, waiter, missing_call->index), is_send ? "receive" : "send");
    finding_line(finding, "in", "%s", name_communicator(missing_call->communicator));
    tell_waiters(finding, missing_call);
    tell_absent(finding, missing_call);
    finding_line(finding, "help", "give every send one receive; ranks that send to each other must do so in one group");
}

/* Once ranks have parted in one channel they soon do in others, and the one that got least far is the likeliest start.
 */
static double share_before_difference(const struct channel *channel)
{
    return (double)channel->differs_at / (double)channel->longest;
}

void check_collective_mismatch(const struct job *job, const struct policy *policy, finding_list *findings)
{
    const struct channel *first = NULL;
    uint64_t count = 0;
    FOR_EACH(communicator, &job->communicators) {
        FOR_EACH(channel, &(*communicator)->uneven) {
            if (channel->differs_at == NO_DIFFERENCE)
                continue;
            count++;
            first = first && share_before_difference(first) <= share_before_difference(channel) ? first : channel;
        }
    }
    if (first && report_difference(findings, first, count - 1))
        return;
    struct hang hang = find_hang(job, policy);
    if (hang.root && hang.is_unmatched)
        report_unmatched(findings, hang.root);
    release_hang(&hang);
}
