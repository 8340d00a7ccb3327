#include "blocks.h"

#include <search.h>

enum { EMPTY_PLACES_KEPT = 4096 };

/* Segments never overlap, so treating those that do as equal lets the tree find the one around an address. */
static int by_range(const void *a, const void *b)
{
    const struct block *left = a, *right = b;
    if (left->key < right->key)
        return right->key - left->key < left->size ? 0 : -1;
    return left->key - right->key < right->size ? 0 : 1;
}

NOT_INLINED struct segment *blocks_segment_overlapping(struct blocks *blocks, uint64_t address, uint64_t size)
{
    struct segment **found =
        tfind(&(struct block){.key = address, .size = MAX(size, 1)}, &blocks->segment_tree, by_range);
    return found ? *found : NULL;
}

struct segment *blocks_segment_at(struct blocks *blocks, uint64_t address)
{
    struct segment **recent = &blocks->recent_segments[address / SMALLEST_TORCH_SEGMENT % RECENT_SEGMENTS];
    if (LIKELY(*recent && address - (*recent)->block.key < (*recent)->block.size))
        return *recent;
    return *recent = blocks_segment_overlapping(blocks, address, 1);
}

void blocks_remove_segment(struct blocks *blocks, struct segment *segment)
{
    tdelete(segment, &blocks->segment_tree, by_range);
    uint64_t first = segment->block.key / SMALLEST_TORCH_SEGMENT;
    for (uint64_t i = 0; i < MIN(segment->block.size / SMALLEST_TORCH_SEGMENT + 2, RECENT_SEGMENTS); i++)
        blocks->recent_segments[(first + i) % RECENT_SEGMENTS] = NULL;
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

static NOT_INLINED struct block *look_up_place(struct blocks *blocks, uint64_t address)
{
    return TABLE_FIND(blocks->tensors, address);
}

static struct block **recent_place(struct blocks *blocks, uint64_t address)
{
    return &blocks->recent_places[address * GOLDEN_RATIO >> (64 - RECENT_PLACE_BITS)];
}

void blocks_expect(struct blocks *blocks, uint64_t address)
{
    __builtin_prefetch(*recent_place(blocks, address));
}

static struct block *place_at(struct blocks *blocks, uint64_t address)
{
    struct block **recent = recent_place(blocks, address);
    return LIKELY(*recent && (*recent)->key == address) ? *recent : (*recent = look_up_place(blocks, address));
}

struct block *blocks_tensor_at(struct blocks *blocks, uint64_t address)
{
    struct block *tensor = place_at(blocks, address);
    return tensor && tensor->size ? tensor : NULL;
}

static void forget_empty_places(struct blocks *blocks)
{
    memset(blocks->recent_places, 0, sizeof blocks->recent_places);
    for (struct block *place = blocks->tensors, *next; place; place = next) {
        next = place->hh.next;
        if (place->size)
            continue;
        HASH_DEL(blocks->tensors, place);
        place->hh.next = blocks->spare;
        blocks->spare = place;
    }
}

static NOT_INLINED struct block *add_place(struct blocks *blocks, uint64_t address)
{
    if (HASH_COUNT(blocks->tensors) > 2 * blocks->most_tensors + EMPTY_PLACES_KEPT)
        forget_empty_places(blocks);
    struct block *place = blocks->spare ? blocks->spare : keep(sizeof *place);
    blocks->spare = place->hh.next;
    *place = (struct block){.key = address};
    TABLE_ADD(blocks->tensors, place);
    return place;
}

struct block *blocks_place_for_tensor(struct blocks *blocks, uint64_t address)
{
    struct block *place = place_at(blocks, address);
    return place ? place : add_place(blocks, address);
}

void blocks_add_tensor(struct blocks *blocks, struct block *tensor)
{
    tensor->serial = ++blocks->serial;
    blocks->tensor_count++;
    blocks->most_tensors = MAX(blocks->most_tensors, blocks->tensor_count);
}

void blocks_remove_tensor(struct blocks *blocks, struct block *tensor)
{
    tensor->size = 0;
    blocks->tensor_count--;
}

const struct block *blocks_starting_at(struct blocks *blocks, uint64_t address)
{
    const struct block *tensor = blocks_tensor_at(blocks, address);
    const struct segment *segment = tensor ? NULL : blocks_segment_at(blocks, address);
    return segment && !segment_holds_tensors(segment) && segment->block.key == address ? &segment->block : tensor;
}

struct block *blocks_tensor_around(struct blocks *blocks, uint64_t address, uint64_t expected_start)
{
    struct block *tensor = blocks_tensor_at(blocks, expected_start);
    tensor = tensor && address - tensor->key < tensor->size ? tensor : NULL;
    for (struct block *other = blocks->tensors; !tensor && other; other = other->hh.next)
        tensor = address - other->key < other->size ? other : NULL;
    return tensor;
}
