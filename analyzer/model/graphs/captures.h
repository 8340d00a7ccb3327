/* Captures, from their start until their graph is destroyed, and what the program allocates while they are open. */
#pragma once

#include "failed_calls.h"

struct freed_block {
    struct block block;
    uint32_t stack;
};

struct collective_buffer {
    uint64_t address;
    const char *call;
    struct site site;
    enum registration registration;
};

struct fork {
    struct site site, work;
    struct mark latest; /* its latest work, or else the fork itself */
};

struct capture {
    uint64_t key, thread, stream, tensor_events_before;
    uint64_t stall_began, began, duration;
    uint32_t stack, context;
    bool instantiated;
    struct captured_size *size;
    struct pool *pool;
    struct size_sum allocated;
    VECTOR(struct freed_block) freed; /* inputs that were let go before the graph was instantiated */
    VECTOR(struct collective_buffer) collective_buffers;
    struct failed_call first_failure;
    struct site stray_work;
    VECTOR(struct fork) forks;
    pool_block_list pool_blocks;
    UT_hash_handle hh;
};

struct captures {
    struct capture *by_id;
    VECTOR(struct capture *) open;
    /* Pending: of the graph of the next instantiation or update. */
    VECTOR(struct record_node_address) addresses;
    VECTOR(struct record_node_operand) operands;
    VECTOR(struct record_node_origin) origins; /* by node */
    number_list children;                      /* the captures of its child graphs */
};

void captures_begin(struct captures *captures, struct capture capture);
void captures_end(struct captures *captures, uint64_t id, uint64_t time, bool succeeded);
void captures_forget(struct captures *captures, uint64_t id);
/* The open capture that an allocation from this thread and stack is made for, or NULL. */
struct capture *captures_served_by(const struct captures *captures, uint64_t thread, const struct frame *stack);
/* `pool` is the one that the block lies in, or NULL. */
void captures_note_allocation(struct captures *captures, uint64_t thread, uint64_t size, struct pool *pool);
void captures_note_pool_block(struct captures *captures, uint64_t thread, const struct frame *stack,
                              const struct block *block, uint64_t tensor_events);
void captures_note_free(struct captures *captures, const struct block *block, uint32_t stack);
void captures_drop_pending(struct captures *captures);
void captures_release_pending(struct captures *captures);

static inline enum access access_of(const struct record_node_operand *operand)
{
    return operand->access <= ACCESS_UPDATE ? operand->access : ACCESS_UNKNOWN;
}

/* Fills in the block that each input points into, unless that is in a graph pool or NCCL's. `capture` may be NULL. */
void captures_find_blocks(const struct capture *capture, struct blocks *blocks, input_list *inputs);
