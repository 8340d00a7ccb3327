/* Everything that was alive at one moment. */
#pragma once

#include "blocks.h"
#include "model/code/symbols.h"

struct process;

/* The moment just after the last record whose position, time or step is not past `value`. */
struct moment {
    enum { AT_POSITION, AT_TIME, AT_STEP } kind;
    uint64_t value;
    size_t events_wanted; /* how many of the allocator's events before it to keep */
};

struct item {
    uint64_t address, size, device, step;
    uint32_t stack, context;
    enum part part;
    bool was_garbage; /* the collector freed it later */
    const struct pool *pool;
    const char *range;
    uint64_t serial;
    const struct tensor_name *name; /* NULL if no walk reached it */
    uint64_t pass, stream;
};

/* One of PyTorch's segments; neighbouring mappings of an expandable one count as one. */
struct torch_segment {
    struct item item;
    bool expandable;
    uint64_t piece_size; /* of its first mapping, or its whole size */
    uint64_t stream, live_bytes;
    size_t first_tensor, tensor_count;
    struct last_free last_free;
};

struct allocator_event {
    enum { EVENT_ALLOC, EVENT_FREE, EVENT_SEGMENT_ALLOC, EVENT_SEGMENT_FREE, EVENT_MAP, EVENT_UNMAP, EVENT_OOM } action;
    uint32_t stack;
    uint64_t address, size, device, time;
};

typedef VECTOR(struct item) item_list;

struct inventory {
    bool taken;
    uint64_t walks; /* before the moment */
    /* As read for this inventory: their stacks and names are the ones to use. */
    const struct process *process;
    const struct symbols *symbols;
    struct usage usage[TRACE_MAX_DEVICES];
    item_list tensors, buffers; /* by address; buffers are what the driver gave to others than PyTorch's allocator */
    VECTOR(struct torch_segment) segments;
    VECTOR(struct allocator_event) events;
};

/* What the allocations from one line of the program hold. */
struct site_total {
    struct item example;
    uint64_t bytes, blocks, first_step, last_step;
    const struct tensor_name *name; /* of the path that holds at least half of it, or NULL */
};
typedef VECTOR(struct site_total) site_list;

/* Of PyTorch's segments outside graph pools. */
struct free_space {
    uint64_t bytes, blocks, largest;
    uint64_t in_empty_segments; /* which empty_cache() would give back */
};

void inventory_take(struct inventory *inventory, const struct blocks *blocks, const struct ledger *ledger);
/* The first walk that reaches a block after the inventory was taken gives it its name. */
void inventory_name_late(struct inventory *inventory, const struct block *block);
/* For one that the collector freed only then. */
void inventory_note_garbage(struct inventory *inventory, const struct block *block);
/* Largest first. The caller releases the list. */
site_list inventory_sites(const struct inventory *inventory, uint64_t device);
struct free_space inventory_free_space(const struct inventory *inventory, uint64_t device);
