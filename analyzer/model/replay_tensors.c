/* Follows PyTorch's tensors, which are most of a trace. */
#include "replay_buffers.h"

static inline void count_tensor(struct replay *replay, const struct block *block, int sign)
{
    struct process *process = replay->process;
    struct device *device = ledger_device(&process->ledger, block->device);
    int64_t bytes = sign * (int64_t)block->size;
    ledger_begin(&process->ledger, device);
    ledger_add(device, ACCOUNT_TENSORS, bytes);
    if (block->in_pool)
        ledger_add(device, ACCOUNT_POOL_TENSORS, bytes);
    ledger_commit(&process->ledger, device);
    replay->allocated_on_all += bytes;
    if (!process->ledger.is_unsure)
        process->peak_allocated = MAX(process->peak_allocated, replay->allocated_on_all);
}

static void remove_tensor(struct replay *replay, struct block *block, uint32_t stack)
{
    if (block->holds)
        holds_note_free(block, replay_site(replay, stack));
    buffer_freed(replay, block, frame_of(replay->symbols, stack));
    count_tensor(replay, block, -1);
    note_event(replay, EVENT_FREE, block, stack);
    blocks_remove_tensor(&replay->blocks, block);
}

static NOT_INLINED void remove_unseen(struct replay *replay, struct block *block)
{
    remove_tensor(replay, block, 0);
}

static void add_tensor(struct replay *replay, const struct record_tensor_site *site, uint64_t address)
{
    struct block *block = blocks_place_for_tensor(&replay->blocks, address);
    if (block->size)
        remove_unseen(replay, block);
    if (!site->size)
        return;
    describe_block(replay, block, site->size, site->device, site->stack);
    const struct segment *segment = blocks_segment_at(&replay->blocks, address);
    struct pool *pool = segment ? segment->holding->pool : NULL;
    block->in_pool = pool;
    block->of_graph |= block->in_pool;
    blocks_add_tensor(&replay->blocks, block);
    captures_note_allocation(&replay->captures, replay->thread, site->size, pool);
    buffer_allocated(replay, block);
    count_tensor(replay, block, 1);
    note_event(replay, EVENT_ALLOC, block, site->stack);
}

void replay_tensor_alloc(struct replay *replay, const struct record_tensor_alloc *record)
{
    const struct record_tensor_site *site = site_of(replay->symbols, record->site);
    replay_advance(replay, site->stack, ACTIVITY_ALLOCATE, site->size);
    replay->process->tensor_events++;
    replay->process->shortage.allocations_since++;
    add_tensor(replay, site, record->address);
}

void replay_tensor_free(struct replay *replay, const struct record_tensor_free *record)
{
    const struct record_tensor_site *site = site_of(replay->symbols, record->site);
    replay_advance(replay, site->stack, ACTIVITY_FREE, site->size);
    replay->process->tensor_events++;
    struct block *block = blocks_tensor_at(&replay->blocks, record->address);
    if (block)
        remove_tensor(replay, block, site->stack);
}

void replay_restate_tensor(struct replay *replay, const struct record_tensor_site *site, uint64_t address)
{
    if (!is_confirmed(blocks_tensor_at(&replay->blocks, address), address, site->size, site->stack))
        add_tensor(replay, site, address);
}

void replay_sweep_tensors(struct replay *replay)
{
    for (struct block *tensor = replay->blocks.tensors; tensor; tensor = tensor->hh.next)
        if (tensor->size && tensor->doubted)
            remove_unseen(replay, tensor);
}
