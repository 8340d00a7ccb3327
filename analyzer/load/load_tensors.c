/* Follows PyTorch's tensors, which are most of a trace. */
#include "load_buffers.h"

static inline void count_tensor(struct replay *replay, const struct block *block, int sign)
{
    struct process *process = replay->process;
    struct device *device = ledger_device(&process->ledger, block->device);
    int64_t bytes = sign * (int64_t)block->size;
    ledger_begin(&process->ledger, device);
    ledger_add(device, ACCOUNT_TENSORS, bytes);
    if (UNLIKELY(block->in_pool))
        ledger_add(device, ACCOUNT_POOL_TENSORS, bytes);
    replay->allocated_on_all += bytes;
    if (sign < 0) /* it can make no peak */
        return;
    ledger_commit(&process->ledger, device);
    if (!process->ledger.is_unsure)
        process->peak_allocated = MAX(process->peak_allocated, replay->allocated_on_all);
}

static void remove_tensor(struct replay *replay, struct block *block, const struct request *site)
{
    if (UNLIKELY(block->holds))
        holds_note_free(block, replay_site(replay, site->stack));
    buffer_freed(replay, block, site->frame);
    count_tensor(replay, block, -1);
    note_event(replay, EVENT_FREE, block, site->stack);
    blocks_remove_tensor(&replay->blocks, block);
}

static RARE void remove_unseen(struct replay *replay, struct block *block)
{
    remove_tensor(replay, block, &(struct request){.frame = &unknown_frame});
}

static void add_tensor(struct replay *replay, const struct request *site, uint64_t address)
{
    struct block *block = blocks_place_for_tensor(&replay->blocks, address);
    if (block->size)
        remove_unseen(replay, block);
    if (UNLIKELY(!site->size))
        return;
    describe_block(replay, block, site);
    const struct segment *segment = blocks_segment_at(&replay->blocks, address);
    struct pool *pool = segment ? segment->holding->pool : NULL;
    if (pool)
        block->in_pool = block->of_graph = true;
    blocks_add_tensor(&replay->blocks, block);
    if (UNLIKELY(replay->captures.open.count))
        captures_note_allocation(&replay->captures, replay->thread, site->size, pool);
    buffer_allocated(replay, block);
    count_tensor(replay, block, 1);
    note_event(replay, EVENT_ALLOC, block, site->stack);
}

void replay_tensor_alloc(struct replay *replay, uint32_t site_id, uint64_t address)
{
    const struct request *site = site_of(replay->symbols, site_id);
    replay_advance(replay, site->frame, ACTIVITY_ALLOCATE, site->size);
    replay->process->tensor_events++;
    replay->process->shortage.allocations_since++;
    add_tensor(replay, site, address);
    if (replay->nccl)
        replay_nccl_note_tensor(replay, site->stack);
}

void replay_tensor_free(struct replay *replay, uint32_t site_id, uint64_t address)
{
    const struct request *site = site_of(replay->symbols, site_id);
    replay_advance(replay, site->frame, ACTIVITY_FREE, site->size);
    replay->process->tensor_events++;
    struct block *block = blocks_tensor_at(&replay->blocks, address);
    if (LIKELY(block))
        remove_tensor(replay, block, site);
}

void replay_restate_tensor(struct replay *replay, const struct request *site, uint64_t address)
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
