#include "ranks.h"

/* A process, under a key that another may share. */
struct claim {
    uint64_t key, rank_in_communicator;
    struct process *process;
    UT_hash_handle hh;
};

static long number_property(const struct process *process, const char *key)
{
    const char *text = process_property(process, key);
    long number = text ? strtol(text, NULL, 10) : -1;
    return number >= 0 && number <= INT32_MAX ? number : -1;
}

void take_launchers_rank(struct process *process)
{
    process->rank = number_property(process, "rank");
    process->world_size = number_property(process, "world_size");
}

/* With NCCL_COMM_ID every communicator of every run has the same identity. */
static bool has_own_identities(const struct process *process)
{
    return !process_property(process, "env.NCCL_COMM_ID");
}

static uint64_t key_of(const struct membership *membership, uint64_t detail)
{
    return mix(mix(0, membership->identity), detail);
}

enum verdict { RANKS_COINCIDE, RANKS_EXCEED_SIZE, HELD_BY_ONE_PROCESS };

static bool holds(struct claim *verdicts, const struct membership *membership, enum verdict verdict)
{
    return TABLE_FIND(verdicts, key_of(membership, verdict));
}

/* What the ranks that the processes now have say of each communicator. */
static struct claim *examine_communicators(const process_list *processes)
{
    struct claim *verdicts = NULL, *by_rank = NULL, *by_process = NULL;
    FOR_EACH(entry, processes) {
        struct process *process = *entry;
        for (size_t i = 0; has_own_identities(process) && i < process->nccl.memberships.count; i++) {
            const struct membership *membership = &process->nccl.memberships.items[i];
            struct claim *own = TABLE_ENSURE(by_process, key_of(membership, (uintptr_t)process));
            if (own->process && own->rank_in_communicator != membership->rank)
                TABLE_ENSURE(verdicts, key_of(membership, HELD_BY_ONE_PROCESS));
            own->process = process;
            own->rank_in_communicator = membership->rank;
            if (process->rank < 0)
                continue;
            struct claim *claim = TABLE_ENSURE(by_rank, key_of(membership, process->rank));
            if (claim->process && claim->process != process && claim->rank_in_communicator != membership->rank)
                TABLE_ENSURE(verdicts, key_of(membership, RANKS_COINCIDE));
            if ((uint64_t)process->rank >= membership->size)
                TABLE_ENSURE(verdicts, key_of(membership, RANKS_EXCEED_SIZE));
            claim->process = process;
            claim->rank_in_communicator = membership->rank;
        }
    }
    HASH_CLEAR(hh, by_rank);
    HASH_CLEAR(hh, by_process);
    return verdicts;
}

static bool shares_rank_with_peer(const struct process *process, struct claim *verdicts)
{
    FOR_EACH(membership, &process->nccl.memberships) {
        if (holds(verdicts, membership, RANKS_COINCIDE))
            return true;
    }
    return false;
}

/* The earliest of the largest: a shrink numbers the ranks afresh. */
static const struct membership *widest_of(const struct process *process)
{
    const struct membership *widest = NULL;
    FOR_EACH(membership, &process->nccl.memberships) {
        widest = widest && widest->size >= membership->size ? widest : membership;
    }
    return widest;
}

static bool variable_stands(const struct process *process, const struct membership *widest, struct claim *verdicts)
{
    if (process->rank < 0 || shares_rank_with_peer(process, verdicts))
        return false;
    FOR_EACH(membership, &process->nccl.memberships) {
        if (membership->rank == (uint64_t)process->rank && membership->size == (uint64_t)process->world_size)
            return true;
    }
    bool is_part_of_job = process->world_size >= 0
                              ? widest->size < (uint64_t)process->world_size
                              : (uint64_t)process->rank >= widest->size || holds(verdicts, widest, RANKS_EXCEED_SIZE);
    return is_part_of_job || holds(verdicts, widest, HELD_BY_ONE_PROCESS);
}

static void take_communicators_ranks(const process_list *processes)
{
    struct claim *verdicts = examine_communicators(processes);
    FOR_EACH(entry, processes) {
        struct process *process = *entry;
        const struct membership *widest = widest_of(process);
        if (widest && !variable_stands(process, widest, verdicts)) {
            process->rank = (long)widest->rank;
            process->world_size = (uint64_t)process->world_size == widest->size ? process->world_size : -1;
        } else if (process->rank < 0 && process->nccl.is_used) {
            process->rank = 0; /* of a world of one */
        }
    }
    HASH_CLEAR(hh, verdicts);
}

static void forget_rank(struct process *process)
{
    process->rank = process->world_size = -1;
}

/* A job may have only subgroups, whose ranks are not the job's. */
static void forget_ranks_of_subgroups(const process_list *processes)
{
    struct claim *verdicts = examine_communicators(processes);
    FOR_EACH(process, processes) {
        if (shares_rank_with_peer(*process, verdicts))
            forget_rank(*process);
    }
    HASH_CLEAR(hh, verdicts);
}

static uint64_t key_among_siblings(const struct process *process)
{
    const char *const keys[] = {"host", "parent", "parent.started"};
    uint64_t key = process->rank;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        key = mix(key, hash_string(process_property(process, keys[i]) ?: ""));
    return key;
}

/* Workers that one parent runs at the same time cannot all be the rank that they inherited from it. */
static void forget_ranks_of_siblings(const process_list *processes)
{
    struct claim *longest_lived = NULL;
    process_list by_start = {0}, twins = {0};
    FOR_EACH(process, processes) {
        if ((*process)->rank >= 0 && process_property(*process, "parent.started"))
            PUSH(&by_start, *process);
    }
    SORT(&by_start, process_order);
    FOR_EACH(process, &by_start) {
        struct claim *claim = TABLE_ENSURE(longest_lived, key_among_siblings(*process));
        if (claim->process && lived_beside(claim->process, *process)) {
            PUSH(&twins, claim->process);
            PUSH(&twins, *process);
        }
        if (!claim->process || process_end(*process) > process_end(claim->process))
            claim->process = *process;
    }
    FOR_EACH(process, &twins) {
        forget_rank(*process);
    }
    HASH_CLEAR(hh, longest_lived);
    RELEASE(&by_start);
    RELEASE(&twins);
}

/* A summary's ranks were settled from one node's traces, and more may be known now. */
static void start_afresh(struct process *process)
{
    take_launchers_rank(process);
    process->nccl.is_used = process->nccl.members.count;
    FOR_EACH(member, &process->nccl.members) {
        if ((*member)->size > 1)
            PUSH(&process->nccl.memberships,
                 (struct membership){(*member)->identity, (*member)->rank, (*member)->size});
    }
}

void settle_ranks(const process_list *processes)
{
    FOR_EACH(process, processes) {
        if ((*process)->is_summary)
            start_afresh(*process);
    }
    take_communicators_ranks(processes);
    forget_ranks_of_subgroups(processes);
    forget_ranks_of_siblings(processes);
}
