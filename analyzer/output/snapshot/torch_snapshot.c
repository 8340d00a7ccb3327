#include "torch_snapshot.h"

#include "model/job/places.h"
#include "pickle.h"

/* PyTorch's small pool takes memory in segments, or maps it in pages, of this size. */
enum { SMALL_SEGMENT = 2 << 20 };
enum { MEMO_STACK = 1, MEMO_FRAME };

struct snapshot {
    struct pickle pickle;
    const struct inventory *inventory;
};

static void put_number(struct snapshot *snapshot, const char *key, uint64_t value)
{
    pickle_string(&snapshot->pickle, key);
    pickle_number(&snapshot->pickle, value);
}

static void put_string(struct snapshot *snapshot, const char *key, const char *value)
{
    pickle_string(&snapshot->pickle, key);
    pickle_string(&snapshot->pickle, value);
}

static void open_under(struct snapshot *snapshot, const char *key)
{
    pickle_string(&snapshot->pickle, key);
    pickle_open(&snapshot->pickle);
}

static void write_frame(struct snapshot *snapshot, uint32_t id)
{
    if (pickle_recall(&snapshot->pickle, mix(mix(0, MEMO_FRAME), id)))
        return;
    struct place place = place_of_frame(snapshot->inventory->process, id);
    pickle_open(&snapshot->pickle);
    put_string(snapshot, "name", place.function);
    put_string(snapshot, "filename", place.file);
    put_number(snapshot, "line", place.line);
    pickle_close(&snapshot->pickle, PICKLE_DICTIONARY);
    pickle_remember(&snapshot->pickle, mix(mix(0, MEMO_FRAME), id));
}

static void put_frames(struct snapshot *snapshot, uint32_t stack)
{
    const struct symbols *symbols = &snapshot->inventory->process->symbols;
    stack = frame_of(symbols, stack)->python_frame ?: stack;
    pickle_string(&snapshot->pickle, "frames");
    if (pickle_recall(&snapshot->pickle, mix(mix(0, MEMO_STACK), stack)))
        return;
    pickle_open(&snapshot->pickle);
    for (uint32_t id = stack; frame_of(symbols, id)->defined; id = frame_of(symbols, id)->caller)
        write_frame(snapshot, id);
    pickle_close(&snapshot->pickle, PICKLE_LIST);
    pickle_remember(&snapshot->pickle, mix(mix(0, MEMO_STACK), stack));
}

/* `tensor` is NULL for a free block. The size that was asked for is not known, so the block's stands in for it. */
static void write_block(struct snapshot *snapshot, uint64_t from, uint64_t to, const struct item *tensor)
{
    if (to <= from)
        return;
    pickle_open(&snapshot->pickle);
    put_number(snapshot, "address", from);
    put_number(snapshot, "size", to - from);
    put_number(snapshot, "requested_size", tensor ? to - from : 0);
    put_string(snapshot, "state", tensor ? "active_allocated" : "inactive");
    put_frames(snapshot, !tensor ? 0 : tensor->stack ? tensor->stack : tensor->context);
    pickle_close(&snapshot->pickle, PICKLE_DICTIONARY);
}

/* Returns the bytes that are allocated. */
static uint64_t put_blocks(struct snapshot *snapshot, const struct torch_segment *segment)
{
    uint64_t at = segment->item.address, allocated = 0;
    open_under(snapshot, "blocks");
    for (size_t i = 0; i < segment->tensor_count; i++) {
        const struct item *tensor = &snapshot->inventory->tensors.items[segment->first_tensor + i];
        write_block(snapshot, at, tensor->address, NULL);
        write_block(snapshot, tensor->address, at = tensor->address + tensor->size, tensor);
        allocated += tensor->size;
    }
    write_block(snapshot, at, segment->item.address + segment->item.size, NULL);
    pickle_close(&snapshot->pickle, PICKLE_LIST);
    return allocated;
}

static void write_segment(struct snapshot *snapshot, const struct torch_segment *segment)
{
    const struct item *item = &segment->item;
    pickle_open(&snapshot->pickle);
    put_number(snapshot, "device", item->device);
    put_number(snapshot, "address", item->address);
    put_number(snapshot, "total_size", item->size);
    put_number(snapshot, "stream", 0);
    put_string(snapshot, "segment_type", segment->piece_size == SMALL_SEGMENT ? "small" : "large");
    open_under(snapshot, "segment_pool_id");
    pickle_number(&snapshot->pickle, 0);
    pickle_number(&snapshot->pickle, item->pool ? item->pool->number : 0);
    pickle_close(&snapshot->pickle, PICKLE_TUPLE);
    pickle_string(&snapshot->pickle, "is_expandable");
    pickle_boolean(&snapshot->pickle, segment->expandable);
    put_frames(snapshot, item->stack);
    uint64_t allocated = put_blocks(snapshot, segment);
    put_number(snapshot, "allocated_size", allocated);
    put_number(snapshot, "active_size", allocated);
    put_number(snapshot, "requested_size", allocated);
    pickle_close(&snapshot->pickle, PICKLE_DICTIONARY);
}

static void write_action(struct snapshot *snapshot, const struct allocator_event *event, const char *action)
{
    pickle_open(&snapshot->pickle);
    put_string(snapshot, "action", action);
    put_number(snapshot, event->action == EVENT_OOM ? "device_free" : "addr", event->address);
    put_number(snapshot, "size", event->size);
    put_number(snapshot, "stream", 0);
    put_number(snapshot, "time_us", snapshot->inventory->process->trace.header.start_us + event->time);
    put_frames(snapshot, event->stack);
    pickle_close(&snapshot->pickle, PICKLE_DICTIONARY);
}

static void write_events(struct snapshot *snapshot, uint64_t device)
{
    static const char *const actions[] = {
        "alloc", "free_requested", "segment_alloc", "segment_free", "segment_map", "segment_unmap", "oom"};
    pickle_open(&snapshot->pickle);
    FOR_EACH(event, &snapshot->inventory->events) {
        if (event->device != device)
            continue;
        write_action(snapshot, event, actions[event->action]);
        if (event->action == EVENT_FREE)
            write_action(snapshot, event, "free_completed");
    }
    pickle_close(&snapshot->pickle, PICKLE_LIST);
}

void write_torch_snapshot(FILE *file, const struct inventory *inventory)
{
    struct snapshot snapshot = {pickle_begin(file), inventory};
    pickle_open(&snapshot.pickle);
    open_under(&snapshot, "segments");
    FOR_EACH(segment, &inventory->segments) {
        write_segment(&snapshot, segment);
    }
    pickle_close(&snapshot.pickle, PICKLE_LIST);
    uint64_t devices = 0;
    FOR_EACH_DEVICE(device, &inventory->process->ledger) {
        devices = device->index + 1;
    }
    open_under(&snapshot, "device_traces");
    for (uint64_t device = 0; device < devices; device++)
        write_events(&snapshot, device);
    pickle_close(&snapshot.pickle, PICKLE_LIST);
    pickle_close(&snapshot.pickle, PICKLE_DICTIONARY);
    pickle_finish(&snapshot.pickle);
}
