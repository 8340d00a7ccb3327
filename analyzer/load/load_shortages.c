/* Follows the requests for memory that failed. */
#include "load_buffers.h"

enum { ERROR_OUT_OF_MEMORY = 2 };

static void note_pool_of_request(struct loader *loader, struct out_of_memory *failure)
{
    const struct frame *stack = frame_of(loader->symbols, failure->request.stack);
    const struct capture *capture = captures_served_by(&loader->captures, loader->thread, stack);
    bool of_trees = stack->in_tree_pool || (capture && frame_of(loader->symbols, capture->stack)->in_cudagraph_trees);
    failure->for_graph = capture || of_trees;
    failure->pool = of_trees  ? loader->process->pools.of_trees[failure->request.device]
                    : capture ? capture->pool
                              : NULL;
    if (capture && failure->pool)
        passed_over_note_request(&loader->passed_over, capture->key, failure->pool, failure->request.size,
                                 failure->stream);
}

static void on_out_of_memory(struct loader *loader, uint64_t device, uint64_t size, uint32_t stack, bool final)
{
    struct process *process = loader->process;
    struct block request = new_block(loader, 0, size, device, stack);
    ledger_device(&process->ledger, device);
    process->out_of_memory = (struct out_of_memory){.request = request,
                                                    .position = process->ledger.now.position,
                                                    .reached_program = final,
                                                    .was_refused_by_driver = true,
                                                    .in_capture = loader->captures.open.count,
                                                    .kernels_before = process->kernels.eager + process->launches,
                                                    .failures = process->out_of_memory.failures + final,
                                                    .retries = process->out_of_memory.retries + !final};
    if (final)
        note_event(loader, EVENT_OOM, &request, stack);
}

/* Under a limit, PyTorch's allocator fails without asking the driver. */
static void on_tensor_out_of_memory(struct loader *loader, const struct record_tensor_out_of_memory *record)
{
    struct out_of_memory *failure = &loader->process->out_of_memory;
    bool was_refused = failure->position && !failure->reached_program && !failure->allocations_since;
    on_out_of_memory(loader, record->device, record->size, record->stack, true);
    failure->was_refused_by_driver = was_refused;
    failure->by_torch = true;
    failure->stream = record->torch_stream;
    note_pool_of_request(loader, failure);
}

static void on_allocation_failed(struct loader *loader, const struct record_allocation_failed *record)
{
    /* PyTorch's own allocator empties its cache and tries again, and reports for itself if that fails too. */
    bool retried =
        frame_of(loader->symbols, record->stack)->in_torch_allocator && record->kind != MEMORY_STREAM_ORDERED;
    if (record->kind != MEMORY_PINNED_HOST && record->kind != MEMORY_PHYSICAL_HOST &&
        record->kind != MEMORY_RESERVATION)
        on_out_of_memory(loader, record->device, record->size, record->stack, !retried);
}

/* Executables take memory too, without saying how much or where. The last one's device stands in. */
static void on_call_failed(struct loader *loader, const struct record_call_failed *record)
{
    const struct history *history = &loader->process->history;
    if (record->result == ERROR_OUT_OF_MEMORY && starts_with(string_of(loader->symbols, record->call), "cuGraph") &&
        loader->process->out_of_memory.request.stack != record->stack)
        on_out_of_memory(loader, history->recordings.count ? LAST(&history->recordings)->device : 0, 0, record->stack,
                         true);
}

bool load_shortage_record(struct loader *loader, const struct record *record)
{
    switch (record->tag) {
    case TAG_allocation_failed:
        on_allocation_failed(loader, &record->allocation_failed);
        return true;
    case TAG_tensor_out_of_memory:
        on_tensor_out_of_memory(loader, &record->tensor_out_of_memory);
        return true;
    case TAG_call_failed:
        on_call_failed(loader, &record->call_failed);
        return false;
    default:
        return false;
    }
}
