#include "hangs.h"

uint64_t stall_time_of(const struct process *process, uint64_t stall_after)
{
    return stall_after ?: MAX(LEAST_STALL, STALL_PER_PAUSE * process->nccl.longest_pause);
}

static uint64_t idle_until(const struct process *process, uint64_t end)
{
    return end - MIN(end, process->nccl.last_work.time);
}

uint64_t idle_time_of(const struct process *process)
{
    return idle_until(process, process_undisturbed_time(process));
}

const struct wait *wait_for_graphs(const struct process *process)
{
    FOR_EACH(wait, &process->nccl.waits) {
        const struct member *member = wait->member ? process->nccl.members.items[wait->member - 1] : NULL;
        if (member && member->holders && member->size > 1 &&
            process_undisturbed_time(process) >= wait->since + BRIEF_WAIT &&
            contains_any(wait->call, (const char *[]){"Finalize", "Destroy", "Abort", NULL}))
            return wait;
    }
    return NULL;
}

static bool exited_well(const struct process *process)
{
    return process->trace.header.ending == ENDING_EXIT && !process_died(process) && !process->interrupted_at;
}

/* A rank that fails closes its communicators too, on its way out. */
static bool has_left(const struct process *process, const struct member *member)
{
    bool failed = process->trace.header.ending == ENDING_EXIT && process_died(process) && !process->interrupted_at;
    return exited_well(process) || (member && member->closed_by && !member->aborted_time && !failed);
}

static void weigh(struct missing_call *missing_call, uint64_t stall_after)
{
    FOR_EACH(entry, &missing_call->waiters) {
        const struct member *waiter = *entry;
        const struct process *process = waiter->process;
        const struct nccl_lane *lane = missing_call->channel ? lane_in(missing_call->channel, waiter) : NULL;
        if (lane && lane->sequence.length == lane->length_at_shrink)
            continue;
        if (process->nccl.blind_since || (waiter->aborted_time && exited_well(process)))
            continue;
        uint64_t waited = waiter->aborted_time ? idle_until(process, waiter->aborted_time) : idle_time_of(process);
        missing_call->waited = MAX(missing_call->waited, waited);
        /* Winding up takes time too. NCCL lets a small send finish with no receive. */
        if (exited_well(process))
            missing_call->is_hang |= missing_call->absent_have_left && waiter->was_drained;
        else
            missing_call->is_hang |= waited >= stall_time_of(process, stall_after) ||
                                     (missing_call->absent_have_left && (waited >= BRIEF_WAIT || waiter->error));
    }
}

static void add_missing_call(struct hang *hang, struct missing_call missing_call, uint64_t stall_after)
{
    weigh(&missing_call, stall_after);
    if (missing_call.waiters.count)
        PUSH(&hang->missing_calls, missing_call);
    else
        RELEASE(&missing_call.absent);
}

static void examine_channel(struct hang *hang, const struct channel *channel, uint64_t stall_after)
{
    struct missing_call missing_call = {channel->communicator, channel, UINT64_MAX, .absent_have_left = true};
    member_list members = members_of_channel(channel);
    FOR_EACH(member, &members) {
        if (!(*member)->process->nccl.blind_since)
            missing_call.index = MIN(missing_call.index, sequence_in(channel, *member)->length);
    }
    FOR_EACH(entry, &members) {
        const struct member *member = *entry;
        if (sequence_in(channel, member)->length > missing_call.index) {
            PUSH(&missing_call.waiters, member);
        } else if (!member->process->nccl.blind_since) {
            PUSH(&missing_call.absent, member->process);
            missing_call.absent_have_left &= has_left(member->process, member);
        }
    }
    RELEASE(&members);
    add_missing_call(hang, missing_call, stall_after);
}

static bool is_member(const struct process *process, const struct communicator *communicator)
{
    FOR_EACH(member, &process->nccl.members) {
        if ((*member)->identity == communicator->members.items[0]->identity &&
            member_with_rank(communicator, (*member)->rank) == *member)
            return true;
    }
    return false;
}

/* Only for a communicator of the whole job is it known who should have come. */
static void examine_creation(struct hang *hang, const struct job *job, const struct communicator *communicator,
                             uint64_t stall_after)
{
    struct missing_call missing_call = {.communicator = communicator};
    if (communicator->members.count >= communicator->size)
        return;
    FOR_EACH(member, &communicator->members) {
        if ((*member)->ready_time)
            return;
    }
    FOR_EACH(member, &communicator->members) {
        PUSH(&missing_call.waiters, *member);
    }
    FOR_EACH(process, &job->processes) {
        if (communicator->size == job->processes.count + job->missing_ranks.count && (*process)->rank >= 0 &&
            !(*process)->nccl.blind_since && !is_member(*process, communicator))
            PUSH(&missing_call.absent, *process);
    }
    missing_call.absent_have_left = missing_call.absent.count;
    FOR_EACH(process, &missing_call.absent) {
        missing_call.absent_have_left &= has_left(*process, NULL);
    }
    add_missing_call(hang, missing_call, stall_after);
}

bool is_ahead(const struct hang *hang, const struct process *process)
{
    FOR_EACH(missing_call, &hang->missing_calls) {
        FOR_EACH(waiter, &missing_call->waiters) {
            if ((*waiter)->process == process)
                return true;
        }
    }
    return false;
}

struct stuck {
    uint64_t key;
    UT_hash_handle hh;
};

/* Whether someone is waited for who waits for no one. A process that drives several ranks is its own peer. */
static bool waits_for_a_free_rank(const struct missing_call *missing_call, struct stuck *stuck)
{
    FOR_EACH(process, &missing_call->absent) {
        if (!TABLE_FIND(stuck, (uintptr_t)*process) || *process == missing_call->waiters.items[0]->process)
            return true;
    }
    return false;
}

static bool is_unmatched(const struct missing_call *missing_call, bool in_cycle)
{
    if (!missing_call->channel || !missing_call->channel->sender)
        return false;
    bool is_send = missing_call->waiters.items[0] == missing_call->channel->sender;
    return missing_call->absent_have_left || (is_send && (in_cycle || missing_call->absent.items[0]->nccl.waits.count));
}

/* The hang to report is one whose absent are free; failing that, a creation with no one to blame, or a send. */
static void choose_root(struct hang *hang)
{
    struct stuck *stuck = NULL;
    FOR_EACH(missing_call, &hang->missing_calls) {
        for (size_t i = 0; missing_call->is_hang && i < missing_call->waiters.count; i++)
            TABLE_ENSURE(stuck, (uintptr_t)missing_call->waiters.items[i]->process);
    }
    int best = 0;
    FOR_EACH(missing_call, &hang->missing_calls) {
        bool is_free = waits_for_a_free_rank(missing_call, stuck);
        int merit = is_free ? 4 : !missing_call->absent.count ? 3 : is_unmatched(missing_call, true) ? 2 : 1;
        if (!missing_call->is_hang || merit <= best)
            continue;
        best = merit;
        hang->root = missing_call;
        hang->is_cycle = !is_free && missing_call->absent.count;
        hang->is_unmatched = is_unmatched(missing_call, hang->is_cycle);
    }
    HASH_CLEAR(hh, stuck);
}

struct hang find_hang(const struct job *job, uint64_t stall_after)
{
    struct hang hang = {0};
    FOR_EACH(communicator, &job->communicators) {
        examine_creation(&hang, job, *communicator, stall_after);
        FOR_EACH(channel, &(*communicator)->uneven) {
            examine_channel(&hang, channel, stall_after);
        }
    }
    choose_root(&hang);
    return hang;
}

void release_hang(struct hang *hang)
{
    FOR_EACH(missing_call, &hang->missing_calls) {
        RELEASE(&missing_call->waiters);
        RELEASE(&missing_call->absent);
    }
    RELEASE(&hang->missing_calls);
}
