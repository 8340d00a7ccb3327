/* Follows contexts, streams, and Python's collections. */
#include "handlers.h"

static void on_context(struct loader *loader, const struct record_context *record)
{
    struct process *process = loader->process;
    EXTEND(&process->contexts, record->device % TRACE_MAX_DEVICES + 1);
    /* One that comes later takes no room from the work, such as that of PyTorch's thread which reports a timeout. */
    if (process->ledger.now.position < process->last_work)
        process->contexts.items[record->device % TRACE_MAX_DEVICES] =
            (struct context){record->is_alive, loader_site(loader, record->stack)};
}

static void on_stream_destroy(struct loader *loader, uint64_t handle)
{
    struct made_stream *stream = TABLE_FIND(loader->made_streams, handle);
    if (stream && stream->holder) {
        growth_change(&loader->process->growth, stream->holder, -1);
        stream->holder = NULL;
    }
}

/* PyTorch's own come from a pool of fixed size, and NCCL's go with their communicators. */
static void on_stream_create(struct loader *loader, const struct record_stream_create *record)
{
    const struct frame *stack = frame_of(loader->symbols, record->stack);
    on_stream_destroy(loader, record->stream);
    order_stream(&loader->order, ANY_DEVICE, record->stream)->is_independent = record->is_non_blocking;
    if (stack->in_torch_allocator || !strcmp(stack->library, "libnccl"))
        return;
    struct holder *holder =
        growth_holder(&loader->process->growth, loader_site(loader, stack->id), growth_index(GROWING_STREAMS, 0));
    growth_change(&loader->process->growth, TABLE_ENSURE(loader->made_streams, record->stream)->holder = holder, 1);
}

bool load_resource_record(struct loader *loader, const struct record *record)
{
    struct process *process = loader->process;
    switch (record->tag) {
    case TAG_context:
        on_context(loader, &record->context);
        return true;
    case TAG_stream_create:
        on_stream_create(loader, &record->stream_create);
        return true;
    case TAG_stream_destroy:
        on_stream_destroy(loader, record->stream_destroy.stream);
        return true;
    case TAG_collection:
        garbage_end_collection(&process->garbage, process->ledger.now.position < process->last_work);
        process->garbage.collecting_thread = record->collection.is_under_way ? loader->thread : 0;
        return true;
    default:
        return false;
    }
}
