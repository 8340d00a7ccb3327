#include "memory.h"

#include "containers.h"
#include "driver.h"
#include "nccl.h"
#include "process_info.h"
#include "recorder.h"
#include "stacks.h"
#include "writer.h"

#include <errno.h>
#include <stdlib.h>

enum { REGION_SHIFT = 28 };

struct allocation {
    struct record_allocate record;
    struct allocation *released_with;
};

/* Handles and reservations may have the same values as usable addresses, so each has a table of its own. */
static struct map usable, reservations, physical;
/* The 256 MiB regions that have ever held usable memory, counted from 1. */
static struct map regions;

static struct map *table_of(enum memory_kind kind)
{
    return kind == MEMORY_PHYSICAL ? &physical : kind == MEMORY_RESERVATION ? &reservations : &usable;
}

bool memory_is_near_allocation(uint64_t word)
{
    return word >> REGION_SHIFT && map_get(&regions, (word >> REGION_SHIFT) + 1);
}

/* Needs the lock, and takes the allocation over. */
static void keep(struct allocation *allocation)
{
    const struct record_allocate *record = &allocation->record;
    struct map *table = table_of(record->kind);
    emit_allocate(record);
    for (uint64_t region = record->address >> REGION_SHIFT;
         table == &usable && region <= (record->address + record->size) >> REGION_SHIFT; region++)
        map_put(&regions, region + 1, 1);
    free((void *)map_take(table, record->address)); /* it went with its context, which no hook sees */
    if (!map_put(table, record->address, (uintptr_t)allocation))
        free(allocation);
}

/* PyTorch's cudaMallocAsync back end makes a stream-ordered call for every tensor. */
static uint32_t stack_for(enum memory_kind kind)
{
    return kind == MEMORY_STREAM_ORDERED ? stack_of_tensor() : stack_in_full();
}

static void record_allocation(struct record_allocate record)
{
    if (!record.address)
        return;
    describe_device(record.device);
    record.stack = stack_for(record.kind);
    record.by_nccl = inside_nccl();
    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        recorder_give_up(ENOMEM);
    if (!allocation || !recorder_enter()) {
        free(allocation);
        return;
    }
    const struct allocation *backing = (const struct allocation *)map_get(&physical, record.physical);
    if (backing)
        record.device = backing->record.device;
    allocation->record = record;
    keep(allocation);
    recorder_leave();
}

void on_allocate(struct record_allocate allocation)
{
    allocation.device = current_device();
    record_allocation(allocation);
}

void on_create_physical(uint64_t handle, size_t size, const struct cu_allocation_properties *properties)
{
    bool on_device = properties && properties->location_type == CU_LOCATION_DEVICE;
    record_allocation(
        (struct record_allocate){.kind = MEMORY_PHYSICAL,
                                 .address = handle,
                                 .size = size,
                                 .device = on_device ? (unsigned)properties->location_id : current_device()});
}

uint64_t on_release(enum memory_kind kind, cu_address address, size_t span, cu_handle stream)
{
    if (!address)
        return 0;
    uint32_t stack = stack_for(kind);
    if (!recorder_enter())
        return 0;
    struct allocation *released = NULL, *next;
    for (cu_address at = address; (next = (struct allocation *)map_take(table_of(kind), at));) {
        EMIT(release, .kind = next->record.kind, .address = at, .stream = (uintptr_t)stream, .stack = stack);
        next->released_with = released;
        released = next;
        at += next->record.size;
        if (at - address >= span)
            break;
    }
    recorder_leave();
    return (uintptr_t)released;
}

void after_release(uint64_t note, int result)
{
    bool restore = note && result && recorder_enter();
    for (struct allocation *allocation = (struct allocation *)note, *next; allocation; allocation = next) {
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
            const struct record_allocate *live = &((const struct allocation *)slot->value)->record;
            EMIT(live_allocation, .kind = live->kind, .address = live->address, .size = live->size,
                 .device = live->device, .by_nccl = live->by_nccl, .stack = live->stack, .physical = live->physical);
        }
    }
}
