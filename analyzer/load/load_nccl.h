/* The state of the second reading that concerns NCCL, shared by replay_nccl.c and replay_nccl_calls.c. */
#pragma once

#include "loader.h"

struct planned {
    uint64_t member; /* its index */
    struct nccl_lane *lane;
    struct issue issue; /* for a recording: the phrase's index, and no count */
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

struct nccl_reading {
    struct indexed *members_by_handle, *calls, *phrases, *split_buffers;
    struct script *captures, *recordings;
    struct nccl_thread *threads;
    VECTOR(struct open_wait) waits;
    /* The latest call is held back until it is clear that NCCL took it. */
    struct planned latest;
    uint64_t latest_thread;
    uint64_t issued, last_issue_time, pauses[2];
    bool issued_since_wait;
};

/* The member's index plus one, or 0. */
uint64_t member_with_handle(const struct replay *replay, uint64_t handle);
uint64_t *index_for(struct indexed **table, uint64_t key);

/* Takes the record if it issues, captures or replays calls. */
void replay_nccl_call_record(struct replay *replay, const struct record *record);
void replay_nccl_set_up_call(struct replay *replay, uint64_t member, const char *name, struct site site);
void replay_nccl_commit_latest(struct replay *replay);
void replay_nccl_finish_calls(struct replay *replay);
