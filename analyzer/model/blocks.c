#include "blocks.h"

#include <search.h>

/* Segments never overlap, so treating those that do as equal lets the tree find the one around an address. */
static int by_range(const void *a, const void *b)
{
    const struct block *left = a, *right = b;
    if (left->key < right->key)
        return right->key - left->key < left->size ? 0 : -1;
    return left->key - right->key < right->size ? 0 : 1;
}

struct segment *blocks_segment_overlapping(struct blocks *blocks, uint64_t address, uint64_t size)
{
    struct segment **found =
        tfind(&(struct block){.key = address, .size = MAX(size, 1)}, &blocks->segment_tree, by_range);
    return found ? *found : NULL;
}

struct segment *blocks_segment_at(struct blocks *blocks, uint64_t address)
{
    struct segment *recent = blocks->recent_segment;
    if (recent && address - recent->block.key < recent->block.size)
        return recent;
    return blocks->recent_segment = blocks_segment_overlapping(blocks, address, 1);
}

void blocks_remove_segment(struct blocks *blocks, struct segment *segment)
{
    tdelete(segment, &blocks->segment_tree, by_range);
    blocks->recent_segment = NULL;
    free(segment);
}

struct segment *blocks_add_segment(struct blocks *blocks, struct block block, struct holding *holding)
{
    block.size = MAX(block.size, 1);
    block.serial = ++blocks->serial;
    struct segment *segment = malloc(sizeof *segment);
    if (segment)
        *segment = (struct segment){.block = block, .holding = holding};
    if (!segment || !tsearch(segment, &blocks->segment_tree, by_range))
        fatal("out of memory");
    return segment;
}

struct block *blocks_remove_tensor(struct blocks *blocks, uint64_t address)
{
    struct block *tensor = TABLE_FIND(blocks->tensors, address);
    if (tensor) {
        HASH_DEL(blocks->tensors, tensor);
        tensor->hh.next = blocks->spare;
        blocks->spare = tensor;
    }
    return tensor;
}

struct block *blocks_add_tensor(struct blocks *blocks, struct block tensor)
{
    /* uthash frees and rebuilds a table whenever it runs empty, so one entry that matches no address always stays. */
    if (!blocks->tensors)
        (void)TABLE_ENSURE(blocks->tensors, UINT64_MAX);
    struct block *block = blocks->spare ? blocks->spare : keep(sizeof *block);
    blocks->spare = block->hh.next;
    *block = tensor;
    block->serial = ++blocks->serial;
    TABLE_ADD(blocks->tensors, block);
    return block;
}

const struct block *blocks_starting_at(struct blocks *blocks, uint64_t address)
{
    const struct block *tensor = TABLE_FIND(blocks->tensors, address);
    const struct segment *segment = tensor ? NULL : blocks_segment_at(blocks, address);
    return segment && !segment_holds_tensors(segment) && segment->block.key == address ? &segment->block : tensor;
}

struct block *blocks_tensor_around(struct blocks *blocks, uint64_t address, uint64_t expected_start)
{
    struct block *tensor = TABLE_FIND(blocks->tensors, expected_start);
    tensor = tensor && address - tensor->key < tensor->size ? tensor : NULL;
    for (struct block *other = blocks->tensors; !tensor && other; other = other->hh.next)
        tensor = address - other->key < other->size ? other : NULL;
    return tensor;
}
