#include "memory.h"

#include "base/containers.h"
#include "device/device_memory.h"
#include "device/open_captures.h"
#include "hints/pool_hint.h"
#include "holdings.h"
#include "kernels/eager.h"
#include "names/asking.h"
#include "names/collector.h"
#include "pool_copies.h"
#include "python/python_stack.h"
#include "stack/stacks.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdlib.h>

enum { REGION_SHIFT = 28 };

struct allocation {
    struct record_allocate record;
    struct record_allocate backing; /* of a mapping: its handle can be released, and then retained again */
    cu_handle context;
    unsigned extra_references;
    bool made_in_capture;
    bool unrecorded; /* a handle retained after its release: in the trace, only its mappings hold the memory */
    uint64_t graph_pool_bytes; /* what it counts for in the hint */
    struct allocation *released_with;
};

/* Handles and reservations may have the same values as usable addresses, so each has a table of its own. */
static struct map usable, reservations, physical;
/* The 256 MiB regions that have ever held usable memory, counted from 1. */
static struct map regions;

static struct map *table_of(enum memory_kind kind)
{
    if (kind == MEMORY_PHYSICAL || kind == MEMORY_PHYSICAL_HOST)
        return &physical;
    return kind == MEMORY_RESERVATION ? &reservations : &usable;
}

static struct allocation *find(const struct map *table, uint64_t address)
{
    return (struct allocation *)map_get(table, address);
}

bool memory_is_near_allocation(uint64_t word)
{
    return word >> REGION_SHIFT && map_get(&regions, (word >> REGION_SHIFT) + 1);
}

bool memory_covers(cu_address address)
{
    const struct map *tables[] = {&reservations, &usable};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        FOR_EACH(slot, tables[i]) {
            if (address - slot->key < ((const struct allocation *)slot->value)->record.size)
                return true;
        }
    }
    return false;
}

static struct allocation *take(struct map *table, uint64_t address)
{
    struct allocation *allocation = (struct allocation *)map_take(table, address);
    if (allocation)
        pool_hint_note_bytes(-(int64_t)allocation->graph_pool_bytes);
    return allocation;
}

static bool takes_device_memory(const struct allocation *allocation)
{
    enum memory_kind kind = allocation->record.kind;
    return !allocation->unrecorded && (kind <= MEMORY_STREAM_ORDERED || kind == MEMORY_PHYSICAL);
}

static void note_change(const struct allocation *allocation, int sign)
{
    if (holdings_are_kept() && takes_device_memory(allocation))
        holdings_change(allocation->record.stack, allocation->record.device, sign * (int64_t)allocation->record.size);
}

/* Needs the lock, and takes the allocation over. */
static void keep(struct allocation *allocation)
{
    const struct record_allocate *record = &allocation->record;
    struct map *table = table_of(record->kind);
    if (record->kind != MEMORY_STREAM_ORDERED || !python_stack_supported()) /* tensors go without */
        eager_flush();
    if (!allocation->unrecorded)
        emit_allocate(record);
    note_change(allocation, 1);
    if (allocation->made_in_capture && table == &usable)
        pool_copies_note_segment(record->address, record->size);
    for (uint64_t region = record->address >> REGION_SHIFT;
         table == &usable && region <= (record->address + record->size) >> REGION_SHIFT; region++)
        map_put(&regions, region + 1, 1);
    free(take(table, record->address)); /* it went in a way that no hook sees, such as with its graph */
    pool_hint_note_bytes((int64_t)allocation->graph_pool_bytes);
    if (!map_put(table, record->address, (uintptr_t)allocation))
        free(allocation);
}

static void keep_copy_of(struct allocation original)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation) {
        recorder_give_up(ENOMEM);
        return;
    }
    *allocation = original;
    keep(allocation);
}

/* A handle that this process did not create was imported, or is a multicast object: either way not its memory. */
static void find_backing(struct allocation *mapping)
{
    const struct allocation *backing = find(&physical, mapping->record.physical);
    if (backing) {
        mapping->backing = backing->record;
        mapping->record.device = backing->record.device;
    } else {
        mapping->record.kind = MEMORY_IMPORTED;
        mapping->record.physical = 0;
    }
}

/* A handle may be released as soon as it is mapped, so it is the mapping that counts. */
static bool can_serve_graph_pool(const struct allocation *allocation)
{
    return !allocation->record.by_nccl &&
           (allocation->record.kind == MEMORY_PLAIN || allocation->backing.kind == MEMORY_PHYSICAL);
}

void memory_add(struct record_allocate record, cu_handle context)
{
    if (!recorder_enter())
        return;
    struct allocation allocation = {.record = record, .context = context, .made_in_capture = any_capture_is_open()};
    if (record.kind == MEMORY_MAPPING)
        find_backing(&allocation);
    if (can_serve_graph_pool(&allocation) && capture_of_this_thread())
        allocation.graph_pool_bytes = record.size;
    keep_copy_of(allocation);
    if (record.kind == MEMORY_STREAM_ORDERED) /* with cudaMallocAsync these are PyTorch's tensors */
        names_note_work(1);
    recorder_leave();
}

bool memory_add_reference(enum memory_kind kind, uint64_t address)
{
    if (!recorder_enter())
        return false;
    struct allocation *allocation = find(table_of(kind), address);
    bool known = allocation && (table_of(kind) == &physical || allocation->record.kind == kind);
    if (known)
        allocation->extra_references++;
    recorder_leave();
    return known;
}

static const struct allocation *usable_around(cu_address address)
{
    const struct allocation *exact = find(&usable, address);
    if (exact)
        return exact;
    FOR_EACH(slot, &usable) {
        const struct allocation *allocation = (const struct allocation *)slot->value;
        if (address - allocation->record.address < allocation->record.size)
            return allocation;
    }
    return NULL;
}

void on_retain_handle(uint64_t handle, cu_address mapped_at)
{
    if (memory_add_reference(MEMORY_PHYSICAL, handle) || !recorder_enter())
        return;
    const struct allocation *mapping = usable_around(mapped_at);
    if (mapping && mapping->backing.address == handle)
        keep_copy_of((struct allocation){.record = mapping->backing, .unrecorded = true});
    recorder_leave();
}

/* Needs the lock. */
static void release(const struct allocation *allocation, cu_handle stream, uint32_t stack)
{
    const struct record_allocate *record = &allocation->record;
    take(table_of(record->kind), record->address);
    note_change(allocation, -1);
    if (!allocation->unrecorded)
        EMIT(release, .kind = record->kind, .address = record->address, .stream = (uintptr_t)stream, .stack = stack);
}

uint64_t on_release(enum memory_kind kind, cu_address address, size_t span, cu_handle stream)
{
    if (!address)
        return 0;
    /* PyTorch's cudaMallocAsync back end makes a stream-ordered call for every tensor. */
    collector_note_work();
    uint32_t stack = kind == MEMORY_STREAM_ORDERED ? stack_of_tensor() : stack_in_full();
    if (!recorder_enter())
        return 0;
    struct allocation *released = NULL, *next;
    for (cu_address at = address; (next = find(table_of(kind), at));) {
        if (next->extra_references) {
            next->extra_references--;
            break;
        }
        release(next, stream, stack);
        next->released_with = released;
        released = next;
        at += next->record.size;
        if (at - address >= span)
            break;
    }
    recorder_leave();
    return (uintptr_t)released;
}

uint64_t on_context_end(cu_handle context)
{
    uint32_t stack = context ? stack_in_full() : 0;
    if (!context || !recorder_enter())
        return 0;
    /* The table cannot change while it is walked, so they are gathered first. */
    struct allocation *released = NULL;
    FOR_EACH(slot, &usable) {
        struct allocation *allocation = (struct allocation *)slot->value;
        if (allocation->context == context) {
            allocation->released_with = released;
            released = allocation;
        }
    }
    for (const struct allocation *allocation = released; allocation; allocation = allocation->released_with)
        release(allocation, NULL, stack);
    recorder_leave();
    return (uintptr_t)released;
}

void after_release(uint64_t note, int result)
{
    struct allocation *allocation = (struct allocation *)note, *next;
    if (allocation && !result && allocation->record.kind == MEMORY_STREAM_ORDERED)
        device_memory_sample_if_due(); /* a pool gives memory back only when it is waited for, or trimmed */
    else if (allocation && !result)
        device_memory_after_change(allocation->record.kind, allocation->record.device);
    bool restore = allocation && result && recorder_enter();
    for (; allocation; allocation = next) {
        next = allocation->released_with;
        if (restore)
            keep(allocation);
        else
            free(allocation);
    }
    if (restore)
        recorder_leave();
}

void memory_restate(void)
{
    const struct map *tables[] = {&reservations, &physical, &usable};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        FOR_EACH(slot, tables[i]) {
            const struct allocation *allocation = (const struct allocation *)slot->value;
            const struct record_allocate *live = &allocation->record;
            if (allocation->unrecorded)
                continue;
            if (allocation->made_in_capture)
                EMIT(made_in_capture, .address = live->address);
            EMIT(live_allocation, .kind = live->kind, .address = live->address, .size = live->size,
                 .device = live->device, .by_nccl = live->by_nccl, .stack = live->stack, .physical = live->physical,
                 .torch_stream = live->torch_stream);
            if (takes_device_memory(allocation))
                holdings_count(live->stack, live->device, live->size);
        }
    }
}
