#include "garbage.h"

#include "thresholds.h"

RARE void garbage_note_free(struct garbage *garbage, const struct block *block)
{
    if (!may_have_been_garbage(block->name))
        return;
    struct garbage_heap *heap = TABLE_FIND(garbage->heaps, block->stack);
    if (!heap) {
        if (!(heap = malloc(sizeof *heap)))
            fatal("out of memory");
        *heap = (struct garbage_heap){block->stack,
                                      block->stack,
                                      block->context,
                                      block->device,
                                      .first_pass = block->pass,
                                      .first_step = block->step};
        TABLE_ADD(garbage->heaps, heap);
    }
    heap->bytes += block->size;
    heap->blocks++;
    heap->first_pass = MIN(heap->first_pass, block->pass);
    heap->last_pass = MAX(heap->last_pass, block->pass);
    heap->first_step = MIN(heap->first_step, block->step);
    heap->last_step = MAX(heap->last_step, block->step);
}

static bool has_waited(const struct garbage_heap *heap)
{
    uint64_t span = MAX(heap->last_pass - heap->first_pass, heap->last_step - heap->first_step);
    return MIN(heap->blocks, span + 1) >= STEPS_OF_GARBAGE;
}

void garbage_end_collection(struct garbage *garbage, bool counts)
{
    struct garbage_heap largest = {0}, *heap = garbage->heaps;
    uint64_t bytes = 0;
    HASH_CLEAR(hh, garbage->heaps);
    for (struct garbage_heap *next; heap; heap = next) {
        next = heap->hh.next;
        if (has_waited(heap)) {
            bytes += heap->bytes;
            largest = heap->bytes > largest.bytes ? *heap : largest;
        }
        free(heap);
    }
    garbage->collecting_thread = 0;
    if (!counts) {
        garbage->left_over = largest.bytes > garbage->left_over.bytes ? largest : garbage->left_over;
        return;
    }
    garbage->collections += bytes > 0;
    if (bytes > garbage->most_bytes) {
        garbage->most_bytes = bytes;
        garbage->largest_heap = largest;
    }
}
