/* Finds the blocks that a capture freed and could not use again. PyTorch's allocator takes a free block of the stream
 * before it asks the driver. If it passes one over, then record_stream holds that back until the capture ends. */
#pragma once

#include "blocks.h"

enum { FREED_BLOCKS_WATCHED = 16 };

struct freed_in_pool {
    uint64_t address, size, stream;
    struct site site;
};

struct passed_over {
    uint64_t capture, frees;
    struct freed_in_pool blocks[FREED_BLOCKS_WATCHED];
    bool pool_has_grown; /* for the next tensor */
};

void passed_over_note_free(struct passed_over *watched, uint64_t capture, const struct block *block, uint64_t stream);
void passed_over_note_allocation(struct passed_over *watched, uint64_t capture, const struct block *block,
                                 const struct holding *holding);
/* Charges the pool with the request, if a free block would have served it. */
void passed_over_note_request(const struct passed_over *watched, uint64_t capture, struct pool *pool, uint64_t size,
                              uint64_t stream);
