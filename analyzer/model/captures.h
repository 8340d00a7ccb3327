/* Captures, from their start until their graph is destroyed, and what the program allocates while they are open. */
#pragma once

#include "blocks.h"
#include "recording.h"

struct capture {
    uint64_t key, thread;
    uint64_t stall_began, began, duration;
    uint32_t stack, context;
    bool instantiated;
    struct pool *pool;
    struct size_sum allocated;
    VECTOR(struct block) freed; /* inputs that were let go before the graph was instantiated */
    UT_hash_handle hh;
};

struct captures {
    struct capture *by_id;
    VECTOR(struct capture *) open;
    VECTOR(struct record_node_address) addresses; /* of the next graph to be instantiated */
};

void captures_begin(struct captures *captures, struct capture capture);
void captures_end(struct captures *captures, uint64_t id, uint64_t time, bool succeeded);
void captures_forget(struct captures *captures, uint64_t id);
/* The open capture that an allocation from this thread and stack is made for, or NULL. */
struct capture *captures_served_by(const struct captures *captures, uint64_t thread, const struct frame *stack);
/* `pool` is the one that the block lies in, or NULL. */
void captures_note_allocation(struct captures *captures, uint64_t thread, uint64_t size, struct pool *pool);
void captures_note_free(struct captures *captures, const struct block *block);

/* Turns the pending addresses into the recording's inputs. `capture` may be NULL. */
void captures_find_inputs(struct captures *captures, const struct capture *capture, struct blocks *blocks,
                          struct recording *recording);
