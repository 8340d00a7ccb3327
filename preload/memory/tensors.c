#include "tensors.h"

#include "base/containers.h"
#include "device/device_memory.h"
#include "device/streams.h"
#include "holdings.h"
#include "kernels/eager.h"
#include "names/asking.h"
#include "names/collector.h"
#include "stack/stacks.h"
#include "trace/definitions.h"
#include "trace/recorder.h"
#include "trace/writer.h"

static struct map live_sites; /* by address */
static struct record_tensor_totals devices[TRACE_MAX_DEVICES];
static uint64_t allocated_on_all, reserved_on_all;

static void keep_totals(unsigned device, uint64_t change, size_t allocated, size_t reserved)
{
    struct record_tensor_totals *known = &devices[device];
    bool follows = known->allocated + change == allocated && known->reserved == reserved;
    allocated_on_all += allocated - known->allocated;
    reserved_on_all += reserved - known->reserved;
    *known = (struct record_tensor_totals){device, allocated, reserved};
    if (UNLIKELY(!follows))
        emit_tensor_totals(known);
    if (allocated_on_all > totals.peak_allocated)
        totals.peak_allocated = allocated_on_all;
    if (reserved_on_all > totals.peak_reserved)
        totals.peak_reserved = reserved_on_all;
}

void tensors_expect_event(const struct queued_event *event)
{
    expect_site(event->stack, event->tensor.size, event->device);
    map_expect(&live_sites, event->tensor.address);
}

void tensors_write_event(const struct queued_event *event)
{
    uint64_t address = event->tensor.address, size = event->tensor.size;
    bool allocates = event->tag == TAG_tensor_alloc;
    uint32_t site = intern_site(event->stack, size, event->device, &live_sites);
    uint32_t live_site = site;
    if (allocates) {
        EMIT(tensor_alloc, .site = site, .address = address);
        map_put(&live_sites, address, site);
    } else {
        EMIT(tensor_free, .site = site, .address = address);
        live_site = map_take(&live_sites, address);
    }
    totals.tensor_events++;
    if (holdings_are_kept() && live_site) {
        const struct record_tensor_site *live = &definition_of_site(live_site)->tensor_site;
        holdings_change(live->stack, live->device, allocates ? (int64_t)live->size : -(int64_t)live->size);
        holdings_note_work(event->stack, false);
    }
    keep_totals(event->device, allocates ? size : -size, event->tensor.allocated, event->tensor.reserved);
}

void on_tensor(void *address, int64_t size, size_t allocated, size_t reserved, unsigned device)
{
    uint32_t stack = stack_of_tensor();
    collector_note_work();
    struct queued_event spare, *event = recorder_begin_event(&spare);
    event->tag = size > 0 ? TAG_tensor_alloc : TAG_tensor_free;
    event->device = (uint8_t)device;
    event->stack = stack;
    event->tensor =
        (struct queued_tensor){(uintptr_t)address, size > 0 ? (uint64_t)size : -(uint64_t)size, allocated, reserved};
    recorder_end_event(event, &spare, tensors_write_event);
    names_help_if_blocked();
}

void on_tensor_out_of_memory(int64_t size, size_t allocated, size_t reserved, unsigned device)
{
    uint32_t stack = stack_of_tensor();
    uint64_t stream = torch_stream_on(device);
    device_memory_sample(device);
    if (!recorder_enter())
        return;
    keep_totals(device, 0, allocated, reserved);
    eager_flush();
    EMIT(tensor_out_of_memory, .device = device, .size = size, .stack = stack, .torch_stream = stream);
    names_want(WALK_FOR_FAILURE);
    recorder_leave();
}

void tensors_restate(void)
{
    FOR_EACH(slot, &live_sites) {
        EMIT(live_tensor, .site = slot->value, .address = slot->key);
        const struct record_tensor_site *site = &definition_of_site(slot->value)->tensor_site;
        holdings_count(site->stack, site->device, site->size);
    }
    for (size_t device = 0; device < COUNT_OF(devices); device++)
        if (devices[device].reserved)
            emit_tensor_totals(&devices[device]);
}
