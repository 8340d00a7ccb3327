/* One process's dealings with its peers. */
#pragma once

#include "sequence.h"

enum { NCCL_INVALID_ARGUMENT = 4, NCCL_INVALID_USAGE, NCCL_REMOTE_ERROR, NCCL_IN_PROGRESS };

/* Calls match within a lane, in order. Set-up is the calls that all ranks make on the host, such as a split. */
enum lane_kind { LANE_COLLECTIVES, LANE_SET_UP, LANE_SENDS, LANE_RECEIVES };

struct nccl_lane {
    uint64_t kind, peer;
    struct sequence sequence;
    uint64_t recorded;         /* the calls made outside captures, as the shim counts them */
    uint64_t length_at_shrink; /* the job has dealt with what was missing before it shrank the communicator */
};

/* A process's side of one communicator. */
struct member {
    struct process *process;
    uint64_t identity, rank, size;
    struct site created;
    uint64_t ready_time;              /* when its creation was seen to finish; 0 if it never was */
    VECTOR(struct nccl_lane *) lanes; /* by kind, then by peer */
    uint64_t buffers, windows, registered_bytes, deregistrations;
    uint64_t error; /* the first asynchronous one */
    const char *closed_by;
    uint64_t aborted_time;
    bool was_drained; /* a finalize or a destroy returned, so all its work had finished */
    /* At the end of the trace: the graphs and executables that still held it, and a call that one of them captured. */
    uint64_t holders;
    struct call held_call;
};

/* A call that had not returned when the trace ended. */
struct wait {
    const char *call;
    uint64_t member; /* its index plus one; 0 for the driver's calls */
    struct site site;
    uint64_t since;
    bool follows_collective; /* one was issued since the last wait that finished */
};

/* Where the process turned to a communicator from another, and the index of its call there. */
struct turn {
    uint64_t member, index;
};

/* A captured buffer that lies across several mappings. */
struct split_buffer {
    struct call call;
    struct site allocated;
    uint64_t bytes, mappings;
    number_list recordings;
};

struct membership {
    uint64_t identity, rank, size;
};

struct alias {
    uint64_t identity, same_as;
};

struct nccl {
    /* From the first pass */
    bool is_used;
    number_list identities;                /* of the communicators that it shares with others */
    VECTOR(struct membership) memberships; /* likewise, with its rank in each */

    VECTOR(struct member *) members;
    VECTOR(struct alias) aliases;
    VECTOR(struct wait) waits;
    VECTOR(struct turn) latest_turns;
    VECTOR(struct split_buffer) split_buffers;
    const char *blind_since; /* why its sequences stop short of the trace's end, or NULL */
    bool was_capped;         /* its set-up calls are not all known */
    bool calls_were_missed;  /* NCCL's kernels ran, but none of its calls were seen */
    struct {
        const char *what;
        struct site site;
        uint64_t time;
    } last_work;
    struct site whereabouts; /* where its thread was last seen since then, if it was */
    uint64_t longest_pause;  /* between calls, over at least the later half of them */
    uint64_t device_waits, long_device_waits;
};

static inline bool is_pairwise(uint64_t lane_kind)
{
    return lane_kind == LANE_SENDS || lane_kind == LANE_RECEIVES;
}

/* Its index among the member's lanes, or the one that it would get. */
size_t lane_position(const struct member *member, uint64_t kind, uint64_t peer);
/* NULL if the member issued nothing there. */
const struct nccl_lane *find_lane(const struct member *member, uint64_t kind, uint64_t peer);
/* An empty one if the member issued nothing there. */
const struct sequence *sequence_of(const struct member *member, uint64_t kind, uint64_t peer);
/* How long the call's input and output are, in units of its count. */
void buffer_lengths(const struct call *call, const struct member *member, uint64_t lengths[2]);
bool is_nccl_kernel(const char *name);
/* "ncclAllReduce of 1,024 fp32 (4.0 KiB), sum" */
const char *describe_call(const struct call *call, uint64_t count);
bool has_root(const char *call);
