#include "hang_evidence.h"

#include "analysis/exit_order.h"
#include "analysis/leaks.h"
#include "analysis/out_of_step.h"

enum { MOST_ABSENT = 2 };

TEXT_FIGURE(COUNT, "count", COUNT);
TEXT_FIGURE(TYPE, "type", ID);
TEXT_FIGURE(OPERATION, "operation", ID);
TEXT_FIGURE(ROOT, "root", ID);
TEXT_FIGURE(IS_CAPTURED, "is_captured", FLAG);
SUBJECT(WAITING_CALL, "waiting-call", "waiting");
SUBJECT(WAITING_CREATION, "waiting-creation", "waiting");
SUBJECT(WAITING_HOST, "waiting-host", "blocked");
/* Its name is its host, or "" if it never did anything, and its kind is how it ended. The next two follow it. */
SUBJECT(ABSENT, "absent", "");
SUBJECT(LAST_WORK, "last-work", "cause");
SUBJECT(BLOCKED_SINCE, "blocked-since", "blocked");
SUBJECT(WHEREABOUTS, "whereabouts", "cause");
TEXT_FIGURE(IDLE, "idle", MICROSECONDS);
JSON_FIGURE(STEP_OF_PARTING, "parted_in_step", COUNT);
SUBJECT(EXTRA_CALL, "extra-call", "cause");      /* its kind is the rank that did not make it */
SUBJECT(CAUGHT_SHORTAGE, "caught-shortage", ""); /* its name is the rank */
TEXT_FIGURE(STEP, "step", COUNT);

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

const char *name_awaited(const struct missing_call *missing)
{
    return missing->channel ? name_position(missing->channel, missing->waiters.items[0], missing->index)
                            : "the creation of a communicator";
}

void add_call(struct finding *finding, struct subject_type type, const struct channel *channel,
              const member_list *members, uint64_t index)
{
    const struct sequence *sequence = sequence_in(channel, members->items[0]);
    struct issue issue;
    if (!sequence_at(sequence, index, &issue))
        return;
    const struct call *call = &sequence->calls.items[issue.call];
    struct subject *subject = add_site(finding, type, members->items[0]->process, call->site);
    subject->name = call->name;
    subject->ranks = name_members(members);
    SET_FIGURE(subject, RANKS, members->count);
    SET_FIGURE(subject, COUNT, issue.count);
    SET_FIGURE(subject, TYPE, call->type);
    SET_FIGURE(subject, OPERATION, call->operation);
    SET_FIGURE(subject, ROOT, call->root);
    SET_FIGURE(subject, IS_CAPTURED, call->captured);
}

/* 0 unless the program caught an out-of-memory error, and went on. */
static uint64_t step_of_caught_shortage(const struct member *member)
{
    const struct out_of_memory *failure = &member->process->out_of_memory;
    return failure->position && failure->reached_program && !ran_out_of_memory(member->process) ? failure->request.step
                                                                                                : 0;
}

/* Ranks that all ran out in one step skipped alike. */
static void add_caught_shortage(struct finding *finding, const struct member *first, const struct member *second)
{
    const struct member *later = step_of_caught_shortage(first) > step_of_caught_shortage(second) ? first : second;
    if (step_of_caught_shortage(first) == step_of_caught_shortage(second))
        return;
    struct subject *shortage = add_subject(finding, CAUGHT_SHORTAGE, name_member(later));
    SET_FIGURE(shortage, STEP, step_of_caught_shortage(later));
}

void add_parting(struct finding *finding, const struct channel *channel, const struct member *first,
                 const struct member *second, uint64_t index)
{
    if (channel->kind != LANE_COLLECTIVES)
        return;
    struct parting parting = find_parting(first, second, index);
    add_caught_shortage(finding, first, second);
    /* That the very call which is in trouble was not made says nothing against an earlier cause. */
    if (has_subject(finding, CAUGHT_SHORTAGE) && parting.maker && parting.index + 1 >= index)
        return;
    uint64_t step = parting.maker ? parting.step : parting.step_of_trouble;
    if (step)
        SET_FIGURE(finding, STEP_OF_PARTING, step);
    if (!parting.maker)
        return;
    add_call(finding, EXTRA_CALL, channel, &(member_list){.items = &parting.maker, .count = 1}, parting.index);
    if (has_subject(finding, EXTRA_CALL))
        LAST(&finding->subjects)->kind = name_member(parting.other);
}

bool knows_call_of_parting(const struct finding *finding)
{
    return has_subject(finding, EXTRA_CALL);
}

static void add_wait(struct finding *finding, struct subject_type type, const struct process *process)
{
    if (process->nccl.waits.count)
        add_site(finding, type, process, process->nccl.waits.items[0].site)->name = process->nccl.waits.items[0].call;
}

static void add_waiters(struct finding *finding, const struct missing_call *missing)
{
    const struct member *first = missing->waiters.items[0];
    struct subject *waiters = add_subject(finding, WAITERS, "");
    waiters->ranks = name_members(&missing->waiters);
    SET_FIGURE(waiters, RANKS, missing->waiters.count);
    if (!missing->channel) {
        add_site(finding, WAITING_CREATION, first->process, first->created);
        return;
    }
    add_call(finding, WAITING_CALL, missing->channel, &missing->waiters, missing->index);
    if (missing->channel->kind != LANE_SET_UP)
        add_wait(finding, WAITING_HOST, first->process);
}

bool is_seen_outside_cuda(const struct process *process)
{
    return process->nccl.whereabouts.stack && !process->nccl.waits.count &&
           (process->trace.header.ending != ENDING_EXIT || process_died(process));
}

void add_absent(struct finding *finding, const struct process *process)
{
    struct subject *absent = add_subject(finding, ABSENT, "");
    absent->ranks = process_name(process);
    absent->kind = describe_ending(process);
    if (process->trace.header.ending != ENDING_EXIT &&
        idle_time_of(process) >= HEARTBEATS_OF_IDLENESS * TRACE_HEARTBEAT_US)
        SET_FIGURE(absent, IDLE, idle_time_of(process));
    if (!process->nccl.last_work.what)
        return;
    absent->name = process_property(process, "host") ?: "an unknown host";
    add_site(finding, LAST_WORK, process, process->nccl.last_work.site)->name = process->nccl.last_work.what;
    add_wait(finding, BLOCKED_SINCE, process);
    if (is_seen_outside_cuda(process))
        add_site(finding, WHEREABOUTS, process, process->nccl.whereabouts);
}

/* Those that stopped at the same line are told once. */
static void add_all_absent(struct finding *finding, const process_list *absent)
{
    struct place shown[MOST_ABSENT];
    for (size_t at = 0, count = 0; at < absent->count && count < MOST_ABSENT; at++) {
        struct place place = place_of_site(absent->items[at], absent->items[at]->nccl.last_work.site);
        bool repeats = false;
        for (size_t i = 0; i < count; i++)
            repeats |= same_place(shown[i], place);
        if (repeats)
            continue;
        add_absent(finding, absent->items[at]);
        shown[count++] = place;
    }
}

struct finding *report_missing_call(const struct search *search, const struct missing_call *missing, const char *cause)
{
    struct finding *finding = report(search, missing->waiters.items[0]->process, (struct sighting){.cause = cause});
    FOR_EACH(waiter, &missing->waiters) {
        PUSH(&finding->processes, (*waiter)->process);
    }
    FOR_EACH(process, &missing->absent) {
        PUSH(&finding->processes, *process);
    }
    SET_FIGURE(finding, COMMUNICATOR_NUMBER, missing->communicator->number);
    SET_FIGURE(finding, POSITION_NUMBER, missing->channel ? missing->index + 1 : 0);
    SET_FIGURE(finding, WAITED, missing->waited);
    if (missing->absent.count && missing->absent.items[0]->rank >= 0)
        SET_FIGURE(finding, GUILTY_RANK, missing->absent.items[0]->rank);
    add_subject(finding, COMMUNICATOR, name_communicator(missing->communicator));
    add_subject(finding, POSITION, name_awaited(missing));
    for (size_t i = 0; missing->channel && missing->absent.count && i < missing->communicator->members.count; i++) {
        const struct member *member = missing->communicator->members.items[i];
        if (member->process == missing->absent.items[0] && member->process != missing->waiters.items[0]->process) {
            add_parting(finding, missing->channel, missing->waiters.items[0], member, missing->index);
            break;
        }
    }
    add_waiters(finding, missing);
    add_all_absent(finding, &missing->absent);
    return finding;
}

/* ---- Words */

void say_call(struct wording *wording, const char *label, const struct subject *call)
{
    struct call what = {.name = call->name,
                        .type = FIGURE(call, TYPE),
                        .operation = FIGURE(call, OPERATION),
                        .root = FIGURE(call, ROOT)};
    say(wording, label, "%s: %s, %s", call->ranks, describe_call(&what, FIGURE(call, COUNT)),
        FIGURE(call, IS_CAPTURED) ? "in a replay; captured at" : "at");
    say_site(wording, call);
}

void say_parting(struct wording *wording, const struct finding *finding)
{
    const char *when =
        HAS_FIGURE(finding, STEP_OF_PARTING) ? format(" in step %s", SPELLED(finding, STEP_OF_PARTING)) : "";
    if (has_subject(finding, EXTRA_CALL)) {
        const struct subject *call = subject_of(finding, EXTRA_CALL);
        say(wording, "cause", "the ranks fell out of step%s, where %s did not make this call:", when, call->kind);
        say_call(wording, "", call);
    } else if (*when) {
        say(wording, "step", "the ranks part%s", when);
    }
    const struct subject *shortage = subject_of(finding, CAUGHT_SHORTAGE);
    if (has_subject(finding, CAUGHT_SHORTAGE))
        say(wording, "lead",
            "%s caught an out-of-memory error in step %s, and may have skipped that step's collectives", shortage->name,
            SPELLED(shortage, STEP));
}

void say_waiters(struct wording *wording, const struct finding *finding)
{
    FOR_EACH_SUBJECT(subject, finding) {
        if (is_subject(subject, WAITING_CALL)) {
            say_call(wording, "wait", subject);
        } else if (is_subject(subject, WAITING_CREATION)) {
            say(wording, "wait", "%s: in its creation, at", subject_of(finding, WAITERS)->ranks);
            say_site(wording, subject);
        } else if (is_subject(subject, WAITING_HOST)) {
            say(wording, "", "the host is blocked in %s, at", subject->name);
            say_site(wording, subject);
        }
    }
}

void say_absent(struct wording *wording, const struct finding *finding)
{
    FOR_EACH_SUBJECT(subject, finding) {
        if (is_subject(subject, ABSENT)) {
            say(wording, subject == subject_of(finding, ABSENT) ? "away" : "", "%s%s %s%s", subject->ranks,
                *subject->name ? format(" (on %s)", subject->name) : "", subject->kind,
                HAS_FIGURE(subject, IDLE)
                    ? format(", and did nothing on the GPU for its last %s", SPELLED(subject, IDLE))
                    : "");
        } else if (is_subject(subject, LAST_WORK)) {
            say(wording, "", "the last that it did: %s, at", subject->name);
            say_site(wording, subject);
        } else if (is_subject(subject, WHEREABOUTS)) {
            say(wording, "", "since then it was last seen at");
            say_site(wording, subject);
        } else if (is_subject(subject, BLOCKED_SINCE)) {
            say(wording, "", "since then it is in %s, at", subject->name);
            say_site(wording, subject);
        }
    }
}
