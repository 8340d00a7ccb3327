#include "findings/rule.h"

#include "analysis/exit_order.h"
#include "evidence/deaths.h"
#include "evidence/hang_evidence.h"

enum { MOST_IN_CYCLE = 3 };

SUBJECT(AWAITED, "awaited", ""); /* the ranks that are waited for */
TEXT_FIGURE(MAY_YET_COME, "may_yet_come", FLAG);
TEXT_FIGURE(IS_CYCLE, "is_cycle", FLAG);
SUBJECT(OTHER_WAIT, "other-wait", ""); /* its name is the call's position, and its kind the ranks that it awaits */
TEXT_FIGURE(HAS_MORE_WAITS, "has_more_waits", FLAG);
/* When no call is missing */
SUBJECT(BLOCKED, "blocked", "blocked");
SUBJECT(WORK_BEFORE, "work-before", "");
SUBJECT(CROSSING, "crossing", ""); /* its ranks issued the next two calls in another order than the speaker */
SUBJECT(CROSSED_CALL, "crossed-call", "cause");

static const char *name_absent(const struct missing_call *missing)
{
    if (missing->absent.count)
        return name_processes(&missing->absent);
    return format("%s of its %s", as_number(missing->communicator->size - missing->communicator->members.count),
                  counted(missing->communicator->size, "rank"));
}

static bool died_first(const struct job *job, const struct process *process, const struct process *waiter)
{
    return process_died(process) && !process->interrupted_at &&
           (process->trace.header.ending == ENDING_EXIT || ended_before(clocks_of(job), process, waiter));
}

static bool may_yet_come(const struct missing_call *missing)
{
    bool busy = missing->absent.count;
    FOR_EACH(process, &missing->absent) {
        busy &= (*process)->trace.running && !(*process)->nccl.waits.count && idle_time_of(*process) < BUSY_WITHIN &&
                (*process)->trace.header.alive_us;
    }
    return busy;
}

static void add_advice(struct finding *finding, const struct process *absent)
{
    if (has_cause(finding, "left"))
        advise(finding, ADVICE_same_number_of_calls);
    else if (has_cause(finding, "died"))
        advise(finding, ADVICE_read_dead_rank);
    else if (has_cause(finding, "deadlock"))
        advise(finding, ADVICE_same_order);
    else if (has_cause(finding, "unknown"))
        advise(finding, ADVICE_suspect_hardware);
    else if (!absent)
        advise(finding, ADVICE_read_other_ranks);
    else if (!is_seen_outside_cuda(absent))
        advise_with(finding, process_property(absent, "python") ? ADVICE_py_spy : ADVICE_gdb,
                    format("%u", absent->trace.header.pid));
}

static void add_other_waits(struct finding *finding, const struct hang *hang)
{
    uint64_t others = 0, most = hang->is_cycle ? MOST_IN_CYCLE : 1;
    FOR_EACH(missing, &hang->missing_calls) {
        if (!missing->is_hang || missing == hang->root || ++others > most)
            continue;
        struct subject *wait = add_subject(finding, OTHER_WAIT, name_awaited(missing));
        wait->ranks = name_members(&missing->waiters);
        wait->kind = name_absent(missing);
        SET_FIGURE(wait, COMMUNICATOR_NUMBER, missing->communicator->number);
    }
    SET_FIGURE(finding, HAS_MORE_WAITS, others > most);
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

static void report_hang(const struct search *search, const struct hang *hang)
{
    const struct missing_call *root = hang->root;
    bool died = root->absent.count && died_first(search->job, root->absent.items[0], root->waiters.items[0]->process);
    const char *cause = root->absent_have_left ? "left" : hang->is_cycle ? "deadlock" : died ? "died" : "absent";
    struct finding *finding = report_missing_call(search, root, cause);
    finding->severity = may_yet_come(root) ? SEVERITY_NOTE : finding->severity;
    SET_FIGURE(finding, MAY_YET_COME, may_yet_come(root));
    SET_FIGURE(finding, IS_CYCLE, hang->is_cycle);
    add_subject(finding, AWAITED, "")->ranks = name_absent(root);
    add_other_waits(finding, hang);
    add_advice(finding, root->absent.count ? root->absent.items[0] : NULL);
}

/* ---- Hosts run ahead, so ranks can hang though every one of them has issued every call */

static const struct wait *long_wait_of(const struct process *process, uint64_t stall_after)
{
    FOR_EACH(wait, &process->nccl.waits) {
        if (wait->follows_collective &&
            process_undisturbed_time(process) >= wait->since + stall_time_of(process, stall_after))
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

static void add_turn(struct finding *finding, const struct process *process, struct turn turn)
{
    const struct member *member = process->nccl.members.items[turn.member];
    add_call(finding, CROSSED_CALL, &(struct channel){.kind = LANE_COLLECTIVES},
             &(member_list){.items = &member, .count = 1}, turn.index);
}

static bool add_crossing(struct finding *finding, const struct process *one, const struct process *other)
{
    const struct turn *turns = one->nccl.latest_turns.items;
    for (size_t i = one->nccl.latest_turns.count; i-- > 1;) {
        long earlier = turn_holding(other, one->nccl.members.items[turns[i - 1].member]->identity, turns[i - 1].index);
        long later = turn_holding(other, one->nccl.members.items[turns[i].member]->identity, turns[i].index);
        if (later < 0 || earlier <= later)
            continue;
        add_subject(finding, CROSSING, "")->ranks = process_name(other);
        add_turn(finding, one, turns[i - 1]);
        add_turn(finding, one, turns[i]);
        return true;
    }
    return false;
}

static void report_stuck(const struct search *search, const process_list *stuck, const struct process *dead)
{
    struct process *first = stuck->items[0];
    const struct wait *wait = long_wait_of(first, search->policy->stall_after);
    struct finding *finding = report(search, first, (struct sighting){.cause = dead ? "died" : "unknown"});
    FOR_EACH(process, stuck) {
        PUSH(&finding->processes, *process);
    }
    SET_FIGURE(finding, WAITED, process_undisturbed_time(first) - wait->since);
    add_site(finding, BLOCKED, first, wait->site)->name = wait->call;
    add_site(finding, WORK_BEFORE, first, first->nccl.last_work.site)->name = first->nccl.last_work.what;
    if (dead) {
        add_subject(finding, AWAITED, "")->ranks = process_name(dead);
        add_absent(finding, dead);
    }
    for (size_t i = 1; has_cause(finding, "unknown") && i < stuck->count; i++)
        if (add_crossing(finding, first, stuck->items[i]))
            finding->cause = "deadlock";
    add_advice(finding, dead);
}

static void check_stuck(const struct search *search)
{
    const struct job *job = search->job;
    uint64_t stall_after = search->policy->stall_after;
    process_list stuck = {0};
    size_t peers = 0, idle = 0;
    FOR_EACH(entry, &job->processes) {
        const struct process *process = *entry;
        if (!process->trace.header.alive_us)
            continue;
        peers++;
        idle += (process->trace.header.ending != ENDING_EXIT || process->interrupted_at) &&
                idle_time_of(process) >= stall_time_of(process, stall_after);
        if (process->nccl.last_work.what && long_wait_of(process, stall_after))
            PUSH(&stuck, *entry);
    }
    const struct process *dead = stuck.count ? first_to_die(job, search->others) : NULL;
    if (dead && (long_wait_of(dead, stall_after) || !ended_before(clocks_of(job), dead, stuck.items[0])))
        dead = NULL;
    if (dead ? !is_blamed(dead, search->others) : stuck.count && idle == peers && 2 * stuck.count >= peers)
        report_stuck(search, &stuck, dead);
    RELEASE(&stuck);
}

static void find(const struct search *search)
{
    if (has_finding(search->others, RULE_collective_mismatch))
        return;
    struct hang hang = find_hang(search->job, search->policy->stall_after);
    if (hang.root && !is_explained(hang.root, search->others))
        report_hang(search, &hang);
    else if (!hang.root && !has_finding(search->others, RULE_graph_outlives_communicator))
        check_stuck(search);
    release_hang(&hang);
}

/* ---- Words */

static void word_stuck(const struct finding *finding, struct wording *wording)
{
    const struct subject *blocked = subject_of(finding, BLOCKED), *before = subject_of(finding, WORK_BEFORE);
    wording->headline = has_cause(finding, "died")
                            ? format("%s died, and its peers still wait for it", subject_of(finding, AWAITED)->ranks)
                            : "every rank issued the same calls, but they do not finish";
    say(wording, "in", "%s: blocked for %s in %s, at", who(finding), SPELLED(finding, WAITED), blocked->name);
    say_site(wording, blocked);
    say(wording, "", "after %s at %s", before->name, place_name(before->place));
    say_absent(wording, finding);
    FOR_EACH_SUBJECT(subject, finding) {
        if (is_subject(subject, CROSSING))
            say(wording, "lead", "%s issued these two, on different communicators, in the opposite order to %s",
                subject->ranks, process_name(finding->speaker));
        else if (is_subject(subject, CROSSED_CALL))
            say_call(wording, "", subject);
    }
}

static void word(const struct finding *finding, struct wording *wording)
{
    if (has_subject(finding, BLOCKED))
        return word_stuck(finding, wording);
    wording->headline =
        format("%s %s %s%s", subject_of(finding, AWAITED)->ranks,
               FIGURE(finding, MAY_YET_COME) ? "did not yet get to" : "never got to",
               subject_of(finding, POSITION)->name, FIGURE(finding, IS_CYCLE) ? ", being held up in another call" : "");
    say(wording, "in", "%s, where %s waited %s", subject_of(finding, COMMUNICATOR)->name,
        COUNTED(subject_of(finding, WAITERS), RANKS, "rank"), SPELLED(finding, WAITED));
    say_parting(wording, finding);
    say_waiters(wording, finding);
    say_absent(wording, finding);
    FOR_EACH_SUBJECT(wait, finding) {
        if (is_subject(wait, OTHER_WAIT))
            say(wording, wait == subject_of(finding, OTHER_WAIT) ? "also" : "",
                "%s: waiting for %s in %s of communicator %s", wait->ranks, wait->kind, wait->name,
                SPELLED(wait, COMMUNICATOR_NUMBER));
    }
    if (FIGURE(finding, HAS_MORE_WAITS))
        say(wording, "", "... and more, which graphwatch ranks lists");
}

const struct rule_code collective_stall_rule = {.find_in_job = find, .word = word};
