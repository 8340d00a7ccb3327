#include "communicators.h"

#include "support/words.h"

struct keyed {
    uint64_t key, value;
    UT_hash_handle hh;
};

static int by_rank(const void *a, const void *b)
{
    return ORDER((*(const struct member *const *)a)->rank, (*(const struct member *const *)b)->rank);
}

const struct member *member_with_rank(const struct communicator *communicator, uint64_t rank)
{
    const struct member *wanted = &(struct member){.rank = rank};
    const struct member *const *found =
        bsearch(&wanted, communicator->members.items, communicator->members.count, sizeof wanted, by_rank);
    return found ? *found : NULL;
}

member_list members_of_channel(const struct channel *channel)
{
    member_list members = {0};
    if (channel->sender) {
        PUSH(&members, channel->sender);
        PUSH(&members, channel->receiver);
    }
    for (size_t i = 0; !channel->sender && i < channel->communicator->members.count; i++)
        PUSH(&members, channel->communicator->members.items[i]);
    return members;
}

const struct nccl_lane *lane_in(const struct channel *channel, const struct member *member)
{
    if (!channel->sender)
        return find_lane(member, channel->kind, 0);
    return member == channel->sender ? find_lane(member, LANE_SENDS, channel->receiver->rank)
                                     : find_lane(member, LANE_RECEIVES, channel->sender->rank);
}

const struct sequence *sequence_in(const struct channel *channel, const struct member *member)
{
    static const struct sequence empty;
    const struct nccl_lane *lane = lane_in(channel, member);
    return lane ? &lane->sequence : &empty;
}

static int by_length(const void *a, const void *b)
{
    return ORDER((*(const struct sequence *const *)a)->length, (*(const struct sequence *const *)b)->length);
}

/* If any two sequences differ at some call, then so do two that are neighbours by length, there or earlier. */
static void compare(struct communicator *communicator, struct channel channel)
{
    member_list members = members_of_channel(&channel);
    VECTOR(const struct sequence *) sequences = {0};
    FOR_EACH(member, &members) {
        PUSH(&sequences, sequence_in(&channel, *member));
    }
    SORT(&sequences, by_length);
    channel.differs_at = NO_DIFFERENCE;
    for (size_t i = 0; i < sequences.count; i++) {
        if (i)
            channel.differs_at = first_difference(sequences.items[i - 1], sequences.items[i], channel.differs_at);
        else
            channel.shortest = sequences.items[i]->length;
        channel.longest = sequences.items[i]->length;
    }
    if (channel.differs_at != NO_DIFFERENCE || channel.shortest != channel.longest)
        PUSH(&communicator->uneven, channel);
    RELEASE(&sequences);
    RELEASE(&members);
}

static void compare_pairs(struct communicator *communicator, const struct member *member)
{
    FOR_EACH(entry, &member->lanes) {
        const struct nccl_lane *lane = *entry;
        const struct member *peer = is_pairwise(lane->kind) ? member_with_rank(communicator, lane->peer) : NULL;
        if (!peer || peer == member)
            continue;
        /* A pair is compared from its sender's side, unless that never sent. */
        if (lane->kind == LANE_SENDS && lane->sequence.length)
            compare(communicator, (struct channel){communicator, LANE_SENDS, .sender = member, .receiver = peer});
        else if (lane->kind == LANE_RECEIVES && !sequence_of(peer, LANE_SENDS, member->rank)->length)
            compare(communicator, (struct channel){communicator, LANE_SENDS, .sender = peer, .receiver = member});
    }
}

static bool may_lack_calls(const struct process *process)
{
    return process->loss && strstr(process->loss, "nccl");
}

communicator_list match_communicators(struct process *const *processes, size_t count)
{
    communicator_list list = {0};
    struct communicator *by_key = NULL;
    struct keyed *aliases = NULL, *uses = NULL;
    for (size_t i = 0; i < count; i++)
        FOR_EACH(alias, &processes[i]->nccl.aliases) {
            TABLE_ENSURE(aliases, alias->identity)->value = alias->same_as;
        }
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; !may_lack_calls(processes[i]) && k < processes[i]->nccl.members.count; k++) {
            const struct member *member = processes[i]->nccl.members.items[k];
            const struct keyed *alias = TABLE_FIND(aliases, member->identity);
            uint64_t identity = alias ? alias->value : member->identity;
            /* With NCCL_COMM_ID every communicator has the same id, so a rank's second use of it is another one. */
            uint64_t key = mix(mix(0, identity), TABLE_ENSURE(uses, mix(mix(0, identity), member->rank))->value++);
            struct communicator *communicator = TABLE_ENSURE(by_key, key);
            if (!communicator->members.count) {
                PUSH(&list, communicator);
                communicator->number = list.count;
            }
            communicator->size = MAX(communicator->size, member->size);
            PUSH(&communicator->members, member);
        }
    }
    HASH_CLEAR(hh, by_key);
    HASH_CLEAR(hh, aliases);
    HASH_CLEAR(hh, uses);
    FOR_EACH(entry, &list) {
        struct communicator *communicator = *entry;
        SORT(&communicator->members, by_rank);
        compare(communicator, (struct channel){communicator, .kind = LANE_COLLECTIVES});
        bool was_capped = false;
        FOR_EACH(member, &communicator->members) {
            compare_pairs(communicator, *member);
            was_capped |= (*member)->process->nccl.was_capped;
        }
        if (!was_capped)
            compare(communicator, (struct channel){communicator, .kind = LANE_SET_UP});
    }
    return list;
}

const char *name_members(const member_list *members)
{
    process_list processes = {0};
    number_list ranks = {0};
    bool shares_process = false;
    FOR_EACH(member, members) {
        FOR_EACH(other, &(*member)->process->nccl.members) {
            shares_process |= (*other)->identity == (*member)->identity && (*other)->rank != (*member)->rank;
        }
        PUSH(&processes, (*member)->process);
        PUSH(&ranks, (*member)->rank);
    }
    make_set(&ranks);
    const char *name = shares_process ? as_ranges("rank", &ranks, 6) : name_processes(&processes);
    RELEASE(&processes);
    RELEASE(&ranks);
    return name;
}

const char *name_communicator(const struct communicator *communicator)
{
    if (communicator->members.count < communicator->size)
        return format("communicator %lu (%s, of %s)", communicator->number, name_members(&communicator->members),
                      as_number(communicator->size));
    return format("communicator %lu (%s)", communicator->number, name_members(&communicator->members));
}
