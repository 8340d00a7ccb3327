/* The memory that is alive: segments, which come from the driver, and the blocks that programs use. A block is a
 * tensor, or else a whole segment that is not PyTorch's. */
#pragma once

#include "model/code/place.h"
#include "names.h"
#include "pools.h"
#include "support/table.h"

/* PyTorch's allocator keeps small blocks apart, in segments of the smallest size. Others below 10 MiB share segments.
 */
enum { LARGEST_SMALL_BLOCK = 1 << 20, SMALLEST_TORCH_SEGMENT = 2 << 20, SHARED_SEGMENT_SIZE = 20 << 20 };

/* cuBLAS's on Hopper and later, and on earlier cards. PyTorch takes one for each thread and stream, and keeps it. */
static inline bool is_size_of_workspace(uint64_t size)
{
    return size == 32 << 20 || size == 8320 << 10;
}

struct block {
    uint64_t key; /* its address */
    uint64_t size;
    uint64_t serial; /* the order of allocation */
    uint64_t step;
    const char *range;              /* its NVTX label, or NULL */
    const struct tensor_name *name; /* from the latest walk that reached it, or NULL */
    uint32_t stack, context, pass;
    uint8_t device;
    bool in_pool;
    bool of_graph; /* allocated for a graph's own use */
    struct captured_address *captured_addresses;
    struct holder *holder; /* where growth counts it, if it does */
    struct origin *origin; /* likewise for churn */
    bool unconfirmed;      /* the state that is being read has not named it yet */
    bool restated;         /* its allocation was not seen */
    UT_hash_handle hh;
};

/* Memory that the driver gave out. Physical memory may be mapped at several addresses or at none, and counts once. */
struct holding {
    uint64_t key; /* the handle, for physical memory */
    struct block block;
    enum memory_kind kind;
    enum account account;
    struct pool *pool;
    uint64_t stream; /* of one of PyTorch's segments; 0 if it is unknown */
    bool has_handle;
    unsigned references; /* its handle and its segments */
    const struct segment *first_segment;
    UT_hash_handle hh;
};

/* The largest tensor that was freed in a segment, and of equal ones the latest. Only kept for an inventory. */
struct last_free {
    uint64_t size;
    struct site site;
    bool in_capture;
};

struct segment {
    struct block block;
    struct holding *holding;
    struct last_free last_free;
    bool is_mapping, held_moved_input;
};

static inline bool segment_holds_tensors(const struct segment *segment)
{
    return segment->holding->account == ACCOUNT_TORCH_SEGMENTS;
}

enum { RECENT_PLACE_BITS = 13, RECENT_SEGMENTS = 1024 };

struct blocks {
    /* An allocator hands the same addresses out again, so a freed tensor's place stays in the table, with size 0. */
    struct block *tensors, *spare, *recent_places[1 << RECENT_PLACE_BITS];
    uint64_t tensor_count, most_tensors;
    void *segment_tree;
    struct segment *recent_segments[RECENT_SEGMENTS];
    uint64_t serial;
};

/* Has the processor fetch what the next two will need. */
void blocks_expect(struct blocks *blocks, uint64_t address);
/* The tensor that starts here, or NULL. */
struct block *blocks_tensor_at(struct blocks *blocks, uint64_t address);
/* The same, or else an empty place, which is valid until the next call. */
struct block *blocks_place_for_tensor(struct blocks *blocks, uint64_t address);
/* Call it once an empty place has been filled in, with a size that is not 0. */
void blocks_add_tensor(struct blocks *blocks, struct block *tensor);
void blocks_remove_tensor(struct blocks *blocks, struct block *tensor);
/* It must overlap no other. */
struct segment *blocks_add_segment(struct blocks *blocks, struct block block, struct holding *holding);
void blocks_remove_segment(struct blocks *blocks, struct segment *segment);

struct segment *blocks_segment_overlapping(struct blocks *blocks, uint64_t address, uint64_t size);
struct segment *blocks_segment_at(struct blocks *blocks, uint64_t address);
/* The block that starts exactly here. */
const struct block *blocks_starting_at(struct blocks *blocks, uint64_t address);
/* Sweeps all tensors, unless the one around the address starts where it is expected to. */
struct block *blocks_tensor_around(struct blocks *blocks, uint64_t address, uint64_t expected_start);
