/* The memory that is alive: segments, which come from the driver, and the blocks that programs use. A block is a
 * tensor, or else a whole segment in which no tensor has been seen. */
#pragma once

#include "support/table.h"

struct block {
    uint64_t key; /* its address */
    uint64_t size;
    uint64_t serial; /* the order of allocation */
    uint64_t step;
    uint32_t stack;
    bool of_graph; /* allocated for a graph's own use */
    bool restated; /* its allocation was not seen */
    UT_hash_handle hh;
};

struct segment {
    struct block block;
    bool has_tensors, by_nccl;
    bool graph_pool;
    bool held_moved_input;
};

struct blocks {
    struct block *tensors, *spare;
    void *segment_tree;
    struct segment *recent_segment;
    uint64_t serial;
};

struct block *blocks_add_tensor(struct blocks *blocks, struct block tensor);
/* Returns the tensor, valid until the next one is added, or NULL if none is known there. */
const struct block *blocks_remove_tensor(struct blocks *blocks, uint64_t address);
struct segment *blocks_add_segment(struct blocks *blocks, struct block block);
/* Returns the segment's block in `removed`. */
bool blocks_remove_segment(struct blocks *blocks, uint64_t address, struct block *removed);
void blocks_clear(struct blocks *blocks);

struct segment *blocks_segment_at(struct blocks *blocks, uint64_t address);
/* The block that starts exactly here. */
const struct block *blocks_starting_at(struct blocks *blocks, uint64_t address);
