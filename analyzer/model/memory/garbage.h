/* The tensors that only Python's garbage collector freed. */
#pragma once

#include "blocks.h"

/* What one collection freed of one stack's. */
struct garbage_heap {
    uint64_t key;
    uint32_t stack, context;
    uint64_t device, bytes, blocks, first_pass, last_pass, first_step, last_step;
    UT_hash_handle hh;
};

struct garbage {
    uint64_t collecting_thread; /* 0 between collections */
    struct garbage_heap *heaps; /* of the collection that is under way */
    /* Of the collections that found tensors of several steps waiting: how many, and the one that freed most. */
    uint64_t collections, most_bytes;
    struct garbage_heap largest_heap;
    struct garbage_heap left_over; /* the largest that was found only as the program cleaned up */
};

/* What a walk saw in a list or a model was in use then, and may have died only just before the collection. */
static inline bool may_have_been_garbage(const struct tensor_name *name)
{
    return !name || (name->role == TENSOR_OTHER && name->length <= 1);
}

void garbage_note_free(struct garbage *garbage, const struct block *block);
/* One that comes as the program cleans up does not count. */
void garbage_end_collection(struct garbage *garbage, bool counts);
