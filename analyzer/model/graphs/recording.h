/* One instantiated executable, and the group of those that were captured at the same place. */
#pragma once

#include "bodies.h"
#include "model/memory/size_sum.h"
#include "pool_uses.h"

/* An address that a graph holds. */
struct input {
    uint32_t node, offset;
    enum trust trust;
    enum access access;
    uint32_t stack, context; /* of the block's allocation */
    uint32_t freed_stack;    /* if it was freed during the capture */
    uint64_t address, block_address, block_size;
    uint64_t block_serial; /* 0 if the block is unknown, or a graph's own */
};

typedef VECTOR(struct input) input_list;

/* How a recording stands to the most similar earlier one of its group; the closest relation comes first. */
enum relation {
    RELATION_IDENTICAL,
    RELATION_MOVED_INPUT, /* an input was allocated again, somewhere else */
    RELATION_OTHER_INPUT, /* its inputs existed all along, as those of another layer do */
    RELATION_SCALAR,
    RELATION_SHAPE,
    RELATION_STRUCTURE,
    RELATION_UNREADABLE,
    RELATION_FIRST,
};

struct moved_input {
    uint32_t stack;
    uint64_t size;
    bool old_block_freed, same_block, certain;
    uint64_t address, serial;       /* of its block */
    const struct tensor_name *name; /* NULL until a walk has reached that */
};

/* The value that a variable such as num_tokens had during a capture. */
struct captured_size {
    uint64_t key, index;
    const char *name;
    uint64_t value;
    uint64_t steps, last_step; /* in which a graph of this size was launched */
    UT_hash_handle hh;
};

#define NEVER_DESTROYED UINT64_MAX

struct recording {
    uint64_t id, capture;
    const struct phase *phase; /* NULL if unknown */
    bool has_own_inputs;       /* most were allocated after its group last recorded, as in a new trial */
    bool has_own_model;        /* and some of those as a model was built */
    struct group *group;
    const struct body *body; /* NULL if unknown */
    uint32_t stack;
    uint32_t context; /* in a backward pass: the stack that started it */
    uint32_t launching_call;
    struct captured_size *size; /* NULL if unknown */
    const char *range;          /* the NVTX ranges that it was made in, or NULL */
    uint64_t time, cost;        /* from the start of the capture to the end of instantiation */
    /* Cudagraph trees synchronise and collect garbage before a capture, and launch straight after it. For them
     * `stall` runs from the last sign of other work to that launch. For others it is `cost`. */
    uint64_t stall_began, stall;
    uint64_t step, pass;
    uint64_t device, device_bytes, host_bytes; /* what instantiating it took */
    uint64_t launches, updates, last_launch_pass;
    uint64_t updated_launches, updates_at_last_launch; /* the former followed an update */
    /* With --gpu-time. The idle time is the part of `stall` in which no graph ran. */
    uint64_t timed_launches, gpu_nanoseconds, idle_nanoseconds;
    /* On its group's two clocks: when it was made, and when it was last launched. */
    struct rounds {
        uint64_t steps, passes;
    } made, last_launched;
    uint64_t launches_before_first;   /* of the whole process */
    uint64_t launches_before_destroy; /* of the whole process; NEVER_DESTROYED if it was not */

    uint64_t newest_block;     /* the serial of the last block allocated before it */
    struct size_sum allocated; /* during its capture */
    input_list inputs;         /* kept only while it is among its group's latest */

    const struct body *current_body; /* after any updates */
    bool addresses_by_node;
    bool in_dropped_part; /* it was made in an epoch that the size cap dropped, so its inputs are unknown */
    bool lacks_addresses; /* they were lost, so none is checked */
    bool is_restated;
    bool may_check_own_inputs; /* cudagraph trees made it, or without Python's stacks may have */
    /* Lists: one for each node and one for collectives, or else one for all. */
    VECTOR(struct captured_address *) captured_addresses;
    VECTOR(struct captured_address *) changed_addresses;
    struct pool_use *pool_use; /* NULL if it uses none, or that is unknown */
    struct {
        const struct pool_block *block; /* the first that the program let go of, or NULL */
        struct site site;
        uint64_t launches;
    } dropped_gradient;
    VECTOR(struct staged *) staged;
    VECTOR(bool) is_disabled; /* by node */
    struct {
        uint64_t position, stream;
        uint32_t stack;
    } last_launch;

    enum relation relation;
    const struct recording *compared_with;
    uint64_t differing_inputs;
    VECTOR(struct moved_input) moved;
};

struct group {
    uint64_t number;
    bool by_cudagraph_trees, in_backward, in_test;
    VECTOR(struct recording *) recordings;
    number_list origins; /* the stacks that its latest capture's nodes came from; none for cudagraph trees */
    /* The steps and passes in which it was recorded or launched: how many, and the last of them. */
    struct rounds rounds, last_active;
    struct rounds rounds_before_gap; /* where the size cap began to drop epochs */
};

/* Cudagraph trees capture one empty graph on purpose, to hold their pool. */
static inline bool recording_is_empty(const struct recording *recording)
{
    return recording->body && !recording->body->nodes.count;
}
