/* What each graph does with the blocks of graph pools. A pool hands an address out many times, so a node's address is
 * matched with the block that lay there when the node was captured. */
#pragma once

#include "bodies.h"
#include "model/memory/blocks.h"
#include "stream_order.h"

/* Allocated during a capture. An output is one that outlived it. */
struct pool_block {
    uint64_t address, size, serial;
    uint64_t born, freed; /* counts of tensor events; the latter is 0 while it lives */
    struct site site;
    const struct tensor_name *name; /* of an output; NULL if no walk reached it */
    struct recording *maker;
    uint64_t filled_turn; /* when a copy outside graphs last wrote it, or was checked as it read it */
    /* What its own graph does with it */
    uint32_t nodes, latest_node;
    bool is_written, starts_filled, is_read_next, is_read_later, is_written_later;
    /* And later graphs */
    bool is_imported, has_other_writer;
};

typedef VECTOR(struct pool_block) pool_block_list;

struct address_range {
    uint64_t start, end;
};

/* Another graph's output, which this one needs. */
struct import {
    struct pool_block *block;
    bool is_last_use; /* it was freed during this capture, so nothing else can refill it */
};

struct pool_use {
    VECTOR(struct address_range) writes; /* of its own blocks; sorted, and apart */
    VECTOR(struct import) imports;
    VECTOR(struct pool_block *) outputs;
    VECTOR(struct recording *) makers; /* of the imports */
    bool writes_elsewhere;
    /* For pool_conflicts.c */
    uint64_t turn;
    const struct stream *latest_stream;
};

struct node_use {
    uint64_t address, clock; /* the latter counts tensor events */
    uint32_t node;
    enum access access;
    bool fills; /* the node puts a constant or a copy there */
};

typedef VECTOR(struct node_use) node_use_list;

struct pool_outputs {
    void *tree;
};

/* Sorts `uses`, and adds those of `made` that are still alive to the outputs. NULL if no pool is used. */
struct pool_use *pool_use_of(struct recording *recording, node_use_list *uses, pool_block_list *made,
                             struct pool_outputs *outputs, struct blocks *blocks);
void pool_use_release(struct pool_use *use);
bool pool_use_writes(const struct pool_use *use, uint64_t address, uint64_t size);

/* The latest that lay there, alive or not; or NULL. */
struct pool_block *pool_output_at(const struct pool_outputs *outputs, uint64_t address);
/* NULL if the block is none. */
struct pool_block *pool_output_of(const struct pool_outputs *outputs, const struct block *block);
void pool_outputs_release(struct pool_outputs *outputs);
