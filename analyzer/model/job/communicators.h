/* The job's communicators: its processes' sides of each, matched by identity, and where their calls first differ. */
#pragma once

#include "process.h"

typedef VECTOR(const struct member *) member_list;

/* The sequences that must agree: one lane of all the members, or a sender's and its receiver's. */
struct channel {
    const struct communicator *communicator;
    uint64_t kind; /* never LANE_RECEIVES */
    const struct member *sender, *receiver;
    uint64_t shortest, longest;
    uint64_t differs_at; /* NO_DIFFERENCE if each sequence is a prefix of the longest */
};

#define NO_DIFFERENCE UINT64_MAX

struct communicator {
    uint64_t key, number, size;
    member_list members;           /* by rank; those without a trace are left out */
    VECTOR(struct channel) uneven; /* the channels whose sequences are not all the same */
    UT_hash_handle hh;
};

typedef VECTOR(struct communicator *) communicator_list;

communicator_list match_communicators(struct process *const *processes, size_t count);
/* NULL if there is no trace of it. */
const struct member *member_with_rank(const struct communicator *communicator, uint64_t rank);
/* The caller releases the list. */
member_list members_of_channel(const struct channel *channel);
/* NULL if the member issued nothing there, and then the sequence is an empty one. */
const struct nccl_lane *lane_in(const struct channel *channel, const struct member *member);
const struct sequence *sequence_in(const struct channel *channel, const struct member *member);

/* By their ranks in the job, as name_processes does, unless one process holds several of them. */
const char *name_members(const member_list *members);
/* "communicator 2 (ranks 0-3)" */
const char *name_communicator(const struct communicator *communicator);
