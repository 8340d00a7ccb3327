/* What the following of tensors and of the driver's memory have in common. */
#pragma once

#include "handlers.h"

static inline void note_event(struct loader *loader, int action, const struct block *block, uint32_t stack)
{
    struct inventory *inventory = loader->inventory;
    if (LIKELY(!inventory) || !loader->moment.events_wanted || inventory->taken)
        return;
    size_t wanted = loader->moment.events_wanted;
    if (inventory->events.count == 2 * wanted) {
        memmove(inventory->events.items, inventory->events.items + wanted, wanted * sizeof *inventory->events.items);
        inventory->events.count = wanted;
    }
    PUSH(&inventory->events,
         (struct allocator_event){action, stack, block->key, block->size, block->device, loader->time});
}

/* Field by field, since the block may be in a table already. */
static inline void describe_block(struct loader *loader, struct block *block, const struct request *request)
{
    block->size = request->size;
    block->step = loader->process->steps.step;
    block->pass = loader->process->steps.pass;
    block->range = UNLIKELY(loader->ranges.open.count) ? loader_range(loader, request->stack) : NULL;
    block->stack = request->stack;
    block->context = context_of_frame(loader, request->frame);
    block->device = request->device;
    /* Cudagraph trees also allocate from their pool outside captures: in warm-up, and to restore a checkpoint. */
    block->of_graph = request->frame->in_cudagraph_trees || loader->captures.open.count;
    block->restated = loader->restating;
    block->in_pool = block->unconfirmed = false;
    block->captured_addresses = NULL;
    block->name = NULL;
}

static inline struct block new_block(struct loader *loader, uint64_t address, uint64_t size, uint64_t device,
                                     uint32_t stack)
{
    struct block block = {.key = address};
    struct request request = request_for(loader->symbols, stack, size, device);
    describe_block(loader, &block, &request);
    return block;
}

static inline void note_collected(struct loader *loader, const struct block *block)
{
    garbage_note_free(&loader->process->garbage, block);
    if (loader->inventory && loader->inventory->taken && may_have_been_garbage(block->name))
        inventory_note_garbage(loader->inventory, block);
}

/* A buffer is what the program allocates and frees as it works: a tensor, or memory from the driver that holds none. */
static INLINED void buffer_allocated(struct loader *loader, struct block *block)
{
    struct process *process = loader->process;
    block->holder = block->in_pool ? NULL : growth_note_allocation(&process->growth, block);
    block->origin = block->of_graph || block->restated ? NULL : churn_note_allocation(&process->churn, block);
}

static INLINED void buffer_freed(struct loader *loader, const struct block *block, const struct frame *stack)
{
    struct process *process = loader->process;
    if (UNLIKELY(loader->captures.open.count))
        captures_note_free(&loader->captures, block, stack->id);
    if (UNLIKELY(process->garbage.collecting_thread) && process->garbage.collecting_thread == loader->thread)
        note_collected(loader, block);
    if (LIKELY(block->holder))
        growth_note_free(&process->growth, block);
    if (LIKELY(block->origin))
        churn_note_free(&process->churn, block, process->steps.step, stack->own_frame);
}

static inline bool is_confirmed(struct block *known, uint64_t address, uint64_t size, uint32_t stack)
{
    bool same = known && known->key == address && known->size == size && known->stack == stack;
    if (same)
        known->unconfirmed = false;
    return same;
}
