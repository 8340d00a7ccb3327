/* The state of the second pass that concerns NCCL, shared by load_nccl.c and load_nccl_calls.c. */
#pragma once

#include "handlers.h"

struct planned {
    uint64_t member; /* its index */
    struct nccl_lane *lane;
    struct issue issue; /* for a recording: the call list's index, and no count */
};

typedef VECTOR(struct planned) plan;

/* What a captured graph, or an executable, will issue. */
struct script {
    uint64_t key;
    plan plan;
    number_list split_buffers;
    bool is_unreadable; /* it has NCCL's kernels, but came from no capture that was seen */
    UT_hash_handle hh;
};

struct nccl_thread {
    uint64_t key;
    bool in_group;
    plan grouped;
    UT_hash_handle hh;
};

struct indexed {
    uint64_t key, index; /* plus one */
    UT_hash_handle hh;
};

struct open_wait {
    struct wait wait;
    uint64_t thread;
    bool in_progress; /* the call has returned, and the communicator's state will tell of its end */
};

struct registered_buffer {
    uint64_t member, address, size;
};

struct nccl_reading {
    VECTOR(struct registered_buffer) registered;
    bool registers_on_request, is_frozen;
    struct indexed *members_by_handle, *calls, *call_lists, *split_buffers;
    struct script *captures, *recordings;
    struct script children; /* of the graph of the next instantiation or update */
    struct nccl_thread *threads;
    VECTOR(struct open_wait) waits;
    /* The latest call is held back until it is clear that NCCL took it. */
    struct planned latest;
    uint64_t latest_thread;
    uint64_t issued, last_issue_time, pauses[2];
    bool issued_since_wait;
};

static inline uint64_t *index_for(struct indexed **table, uint64_t key)
{
    return &TABLE_ENSURE(*table, key)->index;
}

/* The member's index plus one, or 0. */
static inline uint64_t member_with_handle(const struct loader *loader, uint64_t handle)
{
    const struct indexed *entry = TABLE_FIND(loader->nccl->members_by_handle, handle);
    return entry ? entry->index : 0;
}

/* Takes the record if it issues, captures or replays calls. */
void load_nccl_call_record(struct loader *loader, const struct record *record);
void load_nccl_set_up_call(struct loader *loader, uint64_t member, const char *name, struct site site);
void load_nccl_commit_latest(struct loader *loader);
void load_nccl_finish_calls(struct loader *loader);
