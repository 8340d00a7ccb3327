#include "allocating.h"

#include "device/contexts.h"
#include "device/device_memory.h"
#include "device/open_captures.h"
#include "device/pools.h"
#include "device/streams.h"
#include "kernels/eager.h"
#include "memory.h"
#include "nccl/nccl_thread.h"
#include "pageable.h"
#include "process/process_info.h"
#include "stack/stacks.h"
#include "trace/recorder.h"
#include "trace/writer.h"

static void record_refusal(const struct record_allocate *wanted)
{
    device_memory_sample(wanted->device);
    if (!recorder_enter())
        return;
    eager_flush();
    EMIT(allocation_failed, .kind = wanted->kind, .size = wanted->size, .device = wanted->device,
         .by_nccl = wanted->by_nccl, .stack = wanted->stack);
    recorder_leave();
}

static bool is_worth_recording(int result)
{
    return !result || result == CU_ERROR_OUT_OF_MEMORY;
}

static void record_outcome(int result, struct record_allocate record, cu_handle context)
{
    if (!is_worth_recording(result) || (!result && !record.address))
        return;
    describe_device(record.device);
    note_device_in_use(record.device);
    record.stack = record.kind == MEMORY_STREAM_ORDERED ? stack_of_pooled_allocation() : stack_in_full();
    record.by_nccl = inside_nccl();
    if (result) {
        record_refusal(&record);
        return;
    }
    if (!record.by_nccl && (record.kind == MEMORY_PLAIN || record.kind == MEMORY_PHYSICAL))
        record.torch_stream = torch_stream_on(record.device);
    memory_add(record, context);
    device_memory_after_change(record.kind, record.device);
}

void on_allocate(int result, struct record_allocate allocation)
{
    if (!is_worth_recording(result))
        return;
    bool outlives_context = allocation.kind == MEMORY_RESERVATION || allocation.kind == MEMORY_MAPPING;
    allocation.device = current_device();
    record_outcome(result, allocation, outlives_context ? NULL : current_context());
}

static unsigned device_charged_for(const struct cu_allocation_properties *properties)
{
    return device_of_location(properties) < 0 ? current_device() : (unsigned)device_of_location(properties);
}

void on_create_physical(int result, const uint64_t *handle, size_t size,
                        const struct cu_allocation_properties *properties)
{
    if (!is_worth_recording(result))
        return;
    bool on_device = device_of_location(properties) >= 0;
    record_outcome(result,
                   (struct record_allocate){.kind = on_device ? MEMORY_PHYSICAL : MEMORY_PHYSICAL_HOST,
                                            .address = result ? 0 : *handle,
                                            .size = size,
                                            .device = device_charged_for(properties)},
                   NULL);
}

struct pointer_facts {
    unsigned memory_type;
    int device;
    cu_handle pool;
};

/* This form of the query answers for any pointer, and so puts no error in the program's log. */
static struct pointer_facts facts_of(cu_address address)
{
    struct pointer_facts facts = {.device = -1};
    int questions[] = {CU_POINTER_MEMORY_TYPE, CU_POINTER_DEVICE, CU_POINTER_POOL};
    void *answers[] = {&facts.memory_type, &facts.device, &facts.pool};
    RELAXED_SCOPE;
    (void)DRIVER(cuPointerGetAttributes, COUNT_OF(questions), questions, answers, address);
    if (facts.device < 0)
        facts.device = (int)current_device();
    return facts;
}

/* Just after a captured allocation, the stream depends on its node alone, and the node names the device. */
static unsigned device_of_captured_allocation(cu_handle stream)
{
    int kind = 0;
    cu_handle last = capture_state_of(stream).last_node;
    struct cu_allocation_node node = {0};
    if (!last || DRIVER(cuGraphNodeGetType, last, &kind) || kind != CU_NODE_ALLOCATION ||
        DRIVER(cuGraphMemAllocNodeGetParams, last, &node))
        return current_device();
    return device_charged_for(&node.pool);
}

/* With PyTorch's cudaMallocAsync back end, nearly every tensor comes this way. */
static bool record_if_in_known_pages(struct record_allocate *record, uint64_t pages)
{
    int device = pool_device_of_pages(pages);
    if (device < 0)
        return false;
    record->device = (unsigned)device;
    record->stack = stack_of_pooled_allocation();
    record->by_nccl = inside_nccl();
    memory_add(*record, NULL);
    device_memory_sample_if_due();
    return true;
}

void on_allocate_in_stream(int result, const cu_address *address, size_t size, cu_handle pool, cu_handle stream)
{
    if (!is_worth_recording(result) || (!result && !*address))
        return;
    struct record_allocate record = {.kind = open_capture_of(stream) ? MEMORY_GRAPH : MEMORY_STREAM_ORDERED,
                                     .address = result ? 0 : *address,
                                     .size = size,
                                     .stream = (uintptr_t)stream};
    if (result) {
        int device = pool_device(pool);
        record.device = device < 0 ? device_of_stream(stream) : (unsigned)device;
    } else if (record.kind == MEMORY_GRAPH) {
        record.device = device_of_captured_allocation(stream);
    } else {
        uint64_t pages = pool_pages_of(record.address, size, pool, stream);
        if (record_if_in_known_pages(&record, pages))
            return;
        struct pointer_facts facts = facts_of(record.address);
        record.device = facts.device;
        if (facts.memory_type == CU_HOST_MEMORY) {
            record.kind = MEMORY_PINNED_HOST;
        } else {
            pool_note_use(pool ?: facts.pool, facts.device);
            pool_note_pages(pages, record.device);
        }
    }
    record_outcome(result, record, NULL);
}

void on_allocation_node(int result, const struct cu_allocation_node *node)
{
    if (!is_worth_recording(result))
        return;
    record_outcome(result,
                   (struct record_allocate){.kind = MEMORY_GRAPH,
                                            .address = result ? 0 : node->address,
                                            .size = node->bytes,
                                            .device = device_charged_for(&node->pool)},
                   NULL);
}

void on_any_node(int result, const struct cu_any_node *node)
{
    if (is_worth_recording(result) && node->kind == CU_NODE_ALLOCATION)
        on_allocation_node(result, &node->allocation);
    else if (!result && node->kind == CU_NODE_FREE)
        after_release(on_release(MEMORY_GRAPH, node->freed, 0, NULL), result);
    else if (!result && node->kind == NODE_COPY)
        pageable_check(&node->copy, 0);
}

void on_import(int result, const cu_address *address, cu_handle context)
{
    struct record_allocate record = {.kind = MEMORY_IMPORTED, .address = result ? 0 : *address};
    /* Opening a handle again gives the same address, which then has to be closed twice. */
    if (!is_worth_recording(result) || (!result && context && memory_add_reference(MEMORY_IMPORTED, record.address)))
        return;
    cu_address start;
    size_t size = 0;
    if (!result && current_context())
        (void)DRIVER(cuMemGetAddressRange_v2, &start, &size, record.address);
    record.size = size;
    record.device = result ? current_device() : (unsigned)facts_of(record.address).device;
    record_outcome(result, record, context);
}

/* A primary context also ends with its last release. That is recorded only once the program starts afresh, because
 * the runtime releases it on the way out, and a trace should end with what the program still held. */
void before_primary_retain(int device)
{
    if (primary_is_dead(device))
        after_release(on_context_end(primary_context(device)), 0);
}
