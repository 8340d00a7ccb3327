/* Follows PyTorch's tensors, which are most of a trace. */
#include "load_buffers.h"

static inline void count_tensor(struct loader *loader, const struct block *block, int sign)
{
    struct process *process = loader->process;
    struct device *device = ledger_device(&process->ledger, block->device);
    int64_t bytes = sign * (int64_t)block->size;
    ledger_begin(&process->ledger, device);
    ledger_add(device, ACCOUNT_TENSORS, bytes);
    if (UNLIKELY(block->in_pool))
        ledger_add(device, ACCOUNT_POOL_TENSORS, bytes);
    loader->allocated_on_all += bytes;
    if (sign < 0) /* it can make no peak */
        return;
    device->allocations++;
    ledger_commit(&process->ledger, device);
    if (!process->ledger.is_unsure)
        process->peak_allocated = MAX(process->peak_allocated, loader->allocated_on_all);
}

/* Cudagraph trees free blocks of their pool that they mean to keep. */
static NOT_INLINED void note_free_in_segment(struct loader *loader, const struct block *block,
                                             const struct request *site)
{
    struct segment *segment = blocks_segment_at(&loader->blocks, block->key);
    const struct captures *captures = &loader->captures;
    if (!segment)
        return;
    if (block->size >= segment->last_free.size)
        segment->last_free = (struct last_free){block->size, loader_site(loader, site->stack), captures->open.count};
    if (captures->open.count && block->in_pool &&
        !frame_of(loader->symbols, captures->open.items[0]->stack)->in_cudagraph_trees)
        passed_over_note_free(&loader->passed_over, captures->open.items[0]->key, block, segment->holding->stream);
}

/* Autograd's threads have no stack to show, but only a backward pass allocates on them. */
static bool is_gradient(const struct loader *loader, const struct pool_block *output, const struct frame *freeing)
{
    const struct frame *made = frame_of(loader->symbols, output->site.stack);
    return output->name ? output->name->role == TENSOR_GRADIENT
                        : freeing->optimizer_call && (made->in_backward || !made->python_frame);
}

static NOT_INLINED void note_free_in_pool(struct loader *loader, const struct block *block, const struct request *site)
{
    struct pool_block *output = pool_output_of(&loader->pool_outputs, block);
    if (!output)
        return;
    output->freed = MAX(loader->process->tensor_events, 1);
    struct recording *maker = output->maker;
    if (maker->dropped_gradient.block || output->is_read_later || !is_gradient(loader, output, site->frame))
        return;
    maker->dropped_gradient.block = output;
    maker->dropped_gradient.site = loader_site(loader, site->stack);
    maker->dropped_gradient.launches = maker->launches;
}

static void remove_tensor(struct loader *loader, struct block *block, const struct request *site)
{
    if (UNLIKELY(block->captured_addresses))
        addresses_note_free(block, loader_site(loader, site->stack));
    if (UNLIKELY(loader->captures.open.count || loader->inventory))
        note_free_in_segment(loader, block, site);
    if (UNLIKELY(block->in_pool))
        note_free_in_pool(loader, block, site);
    buffer_freed(loader, block, site->frame);
    count_tensor(loader, block, -1);
    note_event(loader, EVENT_FREE, block, site->stack);
    blocks_remove_tensor(&loader->blocks, block);
}

static RARE void remove_unseen(struct loader *loader, struct block *block)
{
    remove_tensor(loader, block, &(struct request){.frame = &unknown_frame});
}

static void add_tensor(struct loader *loader, const struct request *site, uint64_t address)
{
    struct block *block = blocks_place_for_tensor(&loader->blocks, address);
    if (block->size)
        remove_unseen(loader, block);
    if (UNLIKELY(!site->size))
        return;
    describe_block(loader, block, site);
    const struct segment *segment = blocks_segment_at(&loader->blocks, address);
    struct pool *pool = segment ? segment->holding->pool : NULL;
    if (pool)
        block->in_pool = block->of_graph = true;
    blocks_add_tensor(&loader->blocks, block);
    if (UNLIKELY(loader->captures.open.count)) {
        captures_note_allocation(&loader->captures, loader->thread, site->size, pool);
        if (pool) {
            passed_over_note_allocation(&loader->passed_over, loader->captures.open.items[0]->key, block,
                                        segment->holding);
            captures_note_pool_block(&loader->captures, loader->thread, site->frame, block,
                                     loader->process->tensor_events);
        }
    }
    buffer_allocated(loader, block);
    count_tensor(loader, block, 1);
    note_event(loader, EVENT_ALLOC, block, site->stack);
}

void load_tensor_alloc(struct loader *loader, uint32_t site_id, uint64_t address)
{
    const struct request *site = site_of(loader->symbols, site_id);
    loader_advance(loader, site->frame, ACTIVITY_ALLOCATE, site->size);
    loader->process->tensor_events++;
    loader->process->out_of_memory.allocations_since++;
    add_tensor(loader, site, address);
    if (loader->nccl)
        load_nccl_note_tensor(loader, site->stack);
}

void load_tensor_free(struct loader *loader, uint32_t site_id, uint64_t address)
{
    const struct request *site = site_of(loader->symbols, site_id);
    loader_advance(loader, site->frame, ACTIVITY_FREE, site->size);
    loader->process->tensor_events++;
    struct block *block = blocks_tensor_at(&loader->blocks, address);
    if (LIKELY(block))
        remove_tensor(loader, block, site);
}

void load_restate_tensor(struct loader *loader, const struct request *site, uint64_t address)
{
    if (!is_confirmed(blocks_tensor_at(&loader->blocks, address), address, site->size, site->stack))
        add_tensor(loader, site, address);
}

void load_sweep_tensors(struct loader *loader)
{
    for (struct block *tensor = loader->blocks.tensors; tensor; tensor = tensor->hh.next)
        if (tensor->size && tensor->unconfirmed)
            remove_unseen(loader, tensor);
}
