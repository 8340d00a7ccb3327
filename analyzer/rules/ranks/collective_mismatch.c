#include "findings/rule.h"

#include "evidence/hang_evidence.h"

enum { MOST_SIDES = 3, RECENT_CALLS = 1 << 12 };

SUBJECT(ODD_CALL, "odd-call", "cause");
SUBJECT(USUAL_CALL, "usual-call", "expected");
SUBJECT(NEWCOMERS, "newcomers", ""); /* its ranks make a call for the first time, and the others theirs as usual */
TEXT_FIGURE(EARLIER_TIMES, "earlier_times", COUNT);
TEXT_FIGURE(DIFFERENT_CALLS, "different_calls", COUNT);
TEXT_FIGURE(OTHER_PLACES, "other_places", COUNT);
TEXT_FIGURE(EARLIER_CALLS_AGREE, "earlier_calls_agree", FLAG);
TEXT_FIGURE(IS_PAIRWISE, "is_pairwise", FLAG);
TEXT_FIGURE(IS_SEND, "is_send", FLAG);

/* The members that issued the same call at the place where they differ. */
struct side {
    uint64_t signature;
    struct call call;
    uint64_t call_index, count; /* the former is its first member's */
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
            PUSH(
                &sides,
                (struct side){
                    issue_signature(sequence, issue), sequence->calls.items[issue.call], issue.call, issue.count, {0}});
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

static bool broadcasts_buffers(const struct side *side)
{
    return frame_of(&side->members.items[0]->process->symbols, side->call.site.stack)->routines &
           routines_that(ROLE_BROADCASTS_BUFFERS);
}

/* How often it had made this very call of late. */
static uint64_t earlier_times(const struct channel *channel, const struct side *side)
{
    const struct sequence *sequence = sequence_in(channel, side->members.items[0]);
    uint64_t times = 0, first = channel->differs_at - MIN(channel->differs_at, RECENT_CALLS);
    struct sequence_reader reader = sequence_open(sequence);
    struct issue issue;
    sequence_skip(&reader, first);
    for (uint64_t index = first; index < channel->differs_at && sequence_next(&reader, &issue); index++)
        times += issue.call == side->call_index;
    sequence_close(&reader);
    return times;
}

/* Returns the side whose call is new while the other's is its usual one, or NULL. With no majority, the finding tells
 * it. */
static const struct side *add_newcomers(struct finding *finding, const struct channel *channel, const struct side *a,
                                        const struct side *b)
{
    uint64_t of_a = earlier_times(channel, a), of_b = earlier_times(channel, b);
    if (MIN(of_a, of_b) || of_a + of_b < TURNS_OF_A_LOOP || have_same_place(a, b) || channel->sender)
        return NULL;
    const struct side *newcomers = of_a ? b : a;
    if (a->members.count == b->members.count && !knows_call_of_parting(finding)) {
        struct subject *subject = add_subject(finding, NEWCOMERS, "");
        subject->ranks = name_members(&newcomers->members);
        SET_FIGURE(subject, EARLIER_TIMES, of_a + of_b);
    }
    return newcomers;
}

/* One line of the program's may make many calls, as a backward pass does. */
static bool differ_in_arguments(const struct finding *finding, const struct side *a, const struct side *b)
{
    return have_same_place(a, b) && !has_cause(finding, "kind") && !knows_call_of_parting(finding);
}

static void report_sides(const struct search *search, const struct channel *channel, const side_list *sides,
                         uint64_t other_places)
{
    const struct side *most = &sides->items[0], *odd = &sides->items[1];
    struct process *odd_process = odd->members.items[0]->process;
    struct finding *finding =
        report(search, odd_process, (struct sighting){.cause = difference_of(channel, most, odd)});
    FOR_EACH(side, sides) {
        FOR_EACH(member, &side->members) {
            PUSH(&finding->processes, (*member)->process);
        }
    }
    SET_FIGURE(finding, COMMUNICATOR_NUMBER, channel->communicator->number);
    SET_FIGURE(finding, POSITION_NUMBER, channel->differs_at + 1);
    if (most->members.count > odd->members.count && odd_process->rank >= 0)
        SET_FIGURE(finding, GUILTY_RANK, odd_process->rank);
    SET_FIGURE(finding, DIFFERENT_CALLS, sides->count);
    SET_FIGURE(finding, OTHER_PLACES, other_places);
    SET_FIGURE(finding, EARLIER_CALLS_AGREE, channel->differs_at && !most->members.items[0]->process->nccl.was_capped);
    SET_FIGURE(finding, IS_PAIRWISE, channel->sender != NULL);
    add_subject(finding, COMMUNICATOR, name_communicator(channel->communicator));
    add_subject(finding, POSITION, name_position(channel, channel->sender, channel->differs_at));
    add_parting(finding, channel, most->members.items[0], odd->members.items[0], channel->differs_at);
    for (size_t i = 1; i < MIN(sides->count, MOST_SIDES); i++)
        add_call(finding, ODD_CALL, channel, &sides->items[i].members, channel->differs_at);
    add_call(finding, USUAL_CALL, channel, &most->members, channel->differs_at);
    advise(finding, channel->sender                           ? ADVICE_same_count_and_type
                    : differ_in_arguments(finding, most, odd) ? ADVICE_same_arguments
                                                              : ADVICE_same_branches);
    const struct side *newcomers = add_newcomers(finding, channel, most, odd);
    if (broadcasts_buffers(most) != broadcasts_buffers(odd) && (!newcomers || broadcasts_buffers(newcomers)))
        advise(finding, ADVICE_call_inner_module);
}

static bool report_difference(const struct search *search, const struct channel *channel, uint64_t other_places)
{
    side_list sides = sides_of(channel);
    bool differs = sides.count > 1;
    if (differs)
        report_sides(search, channel, &sides, other_places);
    FOR_EACH(side, &sides) {
        RELEASE(&side->members);
    }
    RELEASE(&sides);
    return differs;
}

/* Once ranks have parted in one channel they soon do in others, and the one that got least far is the likeliest start.
 */
static double share_before_difference(const struct channel *channel)
{
    return (double)channel->differs_at / (double)channel->longest;
}

static void find(const struct search *search)
{
    const struct channel *first = NULL;
    uint64_t count = 0;
    FOR_EACH(communicator, &search->job->communicators) {
        FOR_EACH(channel, &(*communicator)->uneven) {
            if (channel->differs_at == NO_DIFFERENCE)
                continue;
            count++;
            first = first && share_before_difference(first) <= share_before_difference(channel) ? first : channel;
        }
    }
    if (first && report_difference(search, first, count - 1))
        return;
    struct hang hang = find_hang(search->job, search->policy->stall_after);
    if (hang.root && hang.is_unmatched) {
        struct finding *finding = report_missing_call(search, hang.root, "unmatched");
        SET_FIGURE(finding, IS_SEND, hang.root->waiters.items[0] == hang.root->channel->sender);
        advise(finding, ADVICE_match_sends);
    }
    release_hang(&hang);
}

static void word_unmatched(const struct finding *finding, struct wording *wording)
{
    wording->headline = format("%s's %s has no %s", subject_of(finding, WAITERS)->ranks,
                               subject_of(finding, POSITION)->name, FIGURE(finding, IS_SEND) ? "receive" : "send");
    say(wording, "in", "%s", subject_of(finding, COMMUNICATOR)->name);
    say_waiters(wording, finding);
    say_absent(wording, finding);
}

static void word(const struct finding *finding, struct wording *wording)
{
    if (has_cause(finding, "unmatched"))
        return word_unmatched(finding, wording);
    const struct subject *odd = subject_of(finding, ODD_CALL), *usual = subject_of(finding, USUAL_CALL);
    const char *position = subject_of(finding, POSITION)->name, *what = finding->cause ?: "";
    bool has_majority = FIGURE(usual, RANKS) > FIGURE(odd, RANKS);
    uint64_t calls = FIGURE(finding, DIFFERENT_CALLS);
    if (FIGURE(finding, IS_PAIRWISE))
        wording->headline = format("a send and its receive differ in %s", what);
    else if (has_majority && calls == 2)
        wording->headline = format("%s of %s differs in %s from that of %s", position, odd->ranks, what,
                                   COUNTED(usual, RANKS, "other rank"));
    else
        wording->headline = format("the ranks' calls differ in %s at %s", what, position);
    say(wording, "in", "%s, at %s%s", subject_of(finding, COMMUNICATOR)->name, position,
        FIGURE(finding, EARLIER_CALLS_AGREE) ? "; all before it agree" : "");
    say_parting(wording, finding);
    FOR_EACH_SUBJECT(call, finding) {
        if (is_subject(call, ODD_CALL))
            say_call(wording, has_majority ? "odd" : "one", call);
    }
    if (calls > MOST_SIDES)
        say(wording, "", "... and %s more", counted(calls - MOST_SIDES, "different call"));
    say_call(wording, has_majority ? "most" : "other", usual);
    if (has_subject(finding, NEWCOMERS))
        say(wording, "note",
            "the call of %s is new, and the other was made %s just before: a loop ended early, or a branch was taken",
            subject_of(finding, NEWCOMERS)->ranks, COUNTED(subject_of(finding, NEWCOMERS), EARLIER_TIMES, "time"));
    say_advice(wording, finding);
    if (FIGURE(finding, OTHER_PLACES))
        say(wording, "also", "calls differ in %s more; graphwatch ranks lists them",
            COUNTED(finding, OTHER_PLACES, "place"));
}

const struct rule_code collective_mismatch_rule = {.find_in_job = find, .word = word};
