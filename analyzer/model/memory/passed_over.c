#include "passed_over.h"

NOT_INLINED void passed_over_note_free(struct passed_over *watched, uint64_t capture, const struct block *block,
                                       uint64_t stream)
{
    if (watched->capture != capture)
        *watched = (struct passed_over){.capture = capture};
    if (stream && block->size > LARGEST_SMALL_BLOCK)
        watched->blocks[watched->frees++ % FREED_BLOCKS_WATCHED] =
            (struct freed_in_pool){block->key, block->size, stream, {block->stack, block->context}};
}

void passed_over_note_request(const struct passed_over *watched, uint64_t capture, struct pool *pool, uint64_t size,
                              uint64_t stream)
{
    for (size_t i = 0; watched->capture == capture && size > LARGEST_SMALL_BLOCK && i < FREED_BLOCKS_WATCHED; i++) {
        if (watched->blocks[i].size >= size && watched->blocks[i].stream == stream) {
            pools_note_passed_over(pool, size, watched->blocks[i].site);
            return;
        }
    }
}

NOT_INLINED void passed_over_note_allocation(struct passed_over *watched, uint64_t capture, const struct block *block,
                                             const struct holding *holding)
{
    for (struct freed_in_pool *freed = watched->blocks; freed < watched->blocks + FREED_BLOCKS_WATCHED; freed++)
        if (freed->address - block->key < block->size || block->key - freed->address < freed->size)
            freed->size = 0;
    if (watched->pool_has_grown)
        passed_over_note_request(watched, capture, holding->pool, block->size, holding->stream);
    watched->pool_has_grown = false;
}
