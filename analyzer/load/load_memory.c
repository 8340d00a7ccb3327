/* Follows the driver's memory into the blocks, the ledger and the pools. */
#include "load_buffers.h"

#include <search.h>

static void charge(struct loader *loader, const struct holding *holding, int sign)
{
    struct process *process = loader->process;
    struct device *device = ledger_device(&process->ledger, holding->block.device);
    int64_t bytes = sign * (int64_t)holding->block.size;
    ledger_begin(&process->ledger, device);
    ledger_add(device, holding->account, bytes);
    if (holding->pool)
        ledger_add(device, ACCOUNT_POOL_SEGMENTS, bytes);
    if (holding->kind == MEMORY_STREAM_ORDERED)
        ledger_add(device, ACCOUNT_STREAM_ORDERED, bytes);
    if (holding->account == ACCOUNT_TORCH_SEGMENTS && holding->stream && !holding->pool)
        stream_caches_note(&process->stream_caches, holding, frame_of(loader->symbols, holding->block.stack)->own_path,
                           sign);
    if (holding->account == ACCOUNT_PINNED)
        growth_change(&process->growth,
                      growth_holder(&process->growth, (struct site){holding->block.stack, holding->block.context},
                                    growth_index(GROWING_PINNED, 0)),
                      bytes);
    if (holding->account == ACCOUNT_TENSORS) {
        ledger_add(device, ACCOUNT_STREAM_ORDERED_TENSORS, bytes);
        loader->allocated_on_all += bytes;
    }
    ledger_commit(&process->ledger, device);
    if (holding->account <= ACCOUNT_TORCH_SEGMENTS) {
        struct usage usage = ledger_usage(&process->ledger, device);
        if (!process->ledger.is_unsure)
            device->peak_held = MAX(device->peak_held, usage_total(&usage) - usage.parts[PART_REST]);
        loader->held_on_all += bytes;
    }
    if (process->ledger.is_unsure)
        return;
    process->peak_held = MAX(process->peak_held, loader->held_on_all);
    process->peak_allocated = MAX(process->peak_allocated, loader->allocated_on_all);
}

static enum account account_for(struct loader *loader, const struct record_live_allocation *record)
{
    const struct frame *stack = frame_of(loader->symbols, record->stack);
    if (record->kind == MEMORY_PINNED_HOST || record->kind == MEMORY_PHYSICAL_HOST)
        return ACCOUNT_PINNED;
    if (record->kind == MEMORY_IMPORTED)
        return ACCOUNT_IMPORTED;
    if (record->kind == MEMORY_GRAPH)
        return ACCOUNT_GRAPH_NODES;
    if (stack->in_torch_allocator && record->kind == MEMORY_STREAM_ORDERED)
        return ACCOUNT_TENSORS; /* the cudaMallocAsync back end reports no tensors: these are its tensors */
    if (stack->in_torch_allocator && loader->process->has_tensors)
        return ACCOUNT_TORCH_SEGMENTS;
    if (record->kind == MEMORY_MANAGED)
        return ACCOUNT_MANAGED;
    if (record->by_nccl || !strcmp(stack->library, "libnccl"))
        return ACCOUNT_NCCL;
    return ledger_library(&loader->process->ledger, *stack->library ? stack->library : "unknown library");
}

static bool is_buffer(const struct holding *holding)
{
    return holding->account <= LAST_ACCOUNT_IN_USE || holding->account == ACCOUNT_MANAGED;
}

static void add_to_pool(struct loader *loader, struct holding *holding)
{
    struct process *process = loader->process;
    const struct block *block = &holding->block;
    const struct frame *stack = frame_of(loader->symbols, block->stack);
    struct capture *capture = captures_served_by(&loader->captures, loader->thread, stack);
    bool of_dropped_capture = loader->restating && loader->gap.made_in_capture == block->key;
    if (!capture && !stack->in_tree_pool && !of_dropped_capture)
        return;
    bool of_trees = !capture || frame_of(loader->symbols, capture->stack)->in_cudagraph_trees;
    struct pool **pool = of_trees ? &process->pools.of_trees[block->device] : &capture->pool;
    if (of_dropped_capture && !stack->in_cudagraph_trees)
        pool = &loader->gap.pools[block->device];
    struct pool_growth growth = {.capture = capture ? capture->key : 0,
                                 .stack = capture ? capture->stack : block->stack,
                                 .context = capture ? capture->context : block->context,
                                 .step = MAX(block->step, 1),
                                 .bytes = block->size};
    uint64_t before = ledger_device(&process->ledger, block->device)->accounts[ACCOUNT_POOL_SEGMENTS];
    pools_grow(&process->pools, pool, block->device, before + block->size, growth);
    holding->pool = *pool;
    loader->passed_over.pool_has_grown = capture;
    /* How much of it was in use at once was not seen, so all of it counts as needed. */
    struct device *device = ledger_device(&process->ledger, block->device);
    if (loader->restating)
        device->peak_pool_tensors = MAX(device->peak_pool_tensors, before + block->size);
}

static struct holding *add_holding(struct loader *loader, const struct record_live_allocation *record)
{
    struct holding *holding = calloc(1, sizeof *holding);
    if (!holding)
        fatal("out of memory");
    *holding =
        (struct holding){.key = record->address,
                         .block = new_block(loader, record->address, record->size, record->device, record->stack),
                         .kind = record->kind,
                         .account = account_for(loader, record)};
    holding->stream = record->torch_stream ?: loader->process->first_torch_stream;
    holding->block.in_pool = record->kind == MEMORY_GRAPH;
    if (holding->account == ACCOUNT_TORCH_SEGMENTS)
        add_to_pool(loader, holding);
    else if (is_buffer(holding))
        buffer_allocated(loader, &holding->block);
    if (holding->block.holder) {
        holding->block.holder->account = holding->account;
        ledger_device(&loader->process->ledger, record->device)->allocations++;
    }
    if (holding->account == ACCOUNT_GRAPH_NODES)
        captures_note_allocation(&loader->captures, loader->thread, record->size, NULL);
    charge(loader, holding, 1);
    return holding;
}

/* Physical memory lasts until its handle and all its mappings are gone. */
static void let_go(struct loader *loader, struct holding *holding, const struct frame *stack)
{
    if (--holding->references)
        return;
    if (is_buffer(holding))
        buffer_freed(loader, &holding->block, stack);
    if (holding->pool)
        pools_shrink(holding->pool, holding->block.size);
    charge(loader, holding, -1);
    if (TABLE_FIND(loader->physical, holding->key) == holding)
        HASH_DEL(loader->physical, holding);
    free(holding);
}

/* A released handle stays known while it is mapped, since the program can retain it from an address and map it again.
 */
static void release_handle(struct loader *loader, uint64_t handle, const struct frame *stack)
{
    struct holding *holding = TABLE_FIND(loader->physical, handle);
    if (!holding || !holding->has_handle)
        return;
    holding->has_handle = false;
    let_go(loader, holding, stack);
}

static void add_physical(struct loader *loader, const struct record_live_allocation *record)
{
    release_handle(loader, record->address, frame_of(loader->symbols, 0));
    struct holding *holding = TABLE_FIND(loader->physical, record->address);
    if (holding)
        HASH_DEL(loader->physical, holding);
    holding = add_holding(loader, record);
    holding->has_handle = true;
    holding->references++;
    TABLE_ADD(loader->physical, holding);
}

static void release_segment(struct loader *loader, struct segment *segment, uint32_t stack)
{
    struct holding *holding = segment->holding;
    if (holding->account == ACCOUNT_TORCH_SEGMENTS)
        note_event(loader, holding->kind == MEMORY_PHYSICAL ? EVENT_UNMAP : EVENT_SEGMENT_FREE, &segment->block, stack);
    if (holding->first_segment == segment) {
        holding->first_segment = NULL;
        holding->block.name = segment->block.name;
        holding->block.serial = segment->block.serial;
    }
    addresses_note_unmap(segment, loader_site(loader, stack));
    blocks_remove_segment(&loader->blocks, segment);
    let_go(loader, holding, frame_of(loader->symbols, stack));
}

static void put_to_sleep(struct loader *loader, const struct segment *segment)
{
    struct sleeper *sleeper = TABLE_ENSURE(loader->sleepers, segment->block.key);
    sleeper_set(sleeper, false, &loader->process->ledger);
    sleeper->size = segment->block.size;
    sleeper->device = segment->block.device;
    sleeper->pool = segment->holding->pool;
    sleeper_set(sleeper, true, &loader->process->ledger);
}

/* The new pages were taken for a buffer of whatever library made them, until they were mapped here. */
static void wake_if_asleep(struct loader *loader, struct holding *holding, const struct block *mapping)
{
    struct sleeper *sleeper = TABLE_FIND(loader->sleepers, mapping->key);
    if (!sleeper || sleeper->size != mapping->size)
        return;
    if (holding->account >= ACCOUNT_LIBRARY && is_buffer(holding)) {
        buffer_freed(loader, &holding->block, frame_of(loader->symbols, 0));
        charge(loader, holding, -1);
        holding->account = ACCOUNT_TORCH_SEGMENTS;
        if ((holding->pool = sleeper->pool))
            pool_root(holding->pool)->bytes += holding->block.size;
        charge(loader, holding, 1);
    }
    sleeper_set(sleeper, false, &loader->process->ledger);
    ledger_commit(&loader->process->ledger, ledger_device(&loader->process->ledger, sleeper->device));
}

static void forget_sleeper(struct loader *loader, uint64_t address)
{
    struct sleeper *sleeper = TABLE_FIND(loader->sleepers, address);
    if (!sleeper)
        return;
    sleeper_set(sleeper, false, &loader->process->ledger);
    sleeper->size = 0;
}

static void add_allocation(struct loader *loader, const struct record_live_allocation *record)
{
    if (record->kind == MEMORY_RESERVATION || record->kind >= MEMORY_KINDS)
        return;
    if (record->kind == MEMORY_PHYSICAL || record->kind == MEMORY_PHYSICAL_HOST) {
        add_physical(loader, record);
        return;
    }
    struct block block = new_block(loader, record->address, record->size, record->device, record->stack);
    /* What it overlaps went away unseen. */
    for (struct segment *stale; (stale = blocks_segment_overlapping(&loader->blocks, block.key, block.size));)
        release_segment(loader, stale, 0);
    struct holding *holding = record->kind == MEMORY_MAPPING ? TABLE_FIND(loader->physical, record->physical) : NULL;
    holding = holding ? holding : add_holding(loader, record);
    if (record->kind == MEMORY_MAPPING)
        wake_if_asleep(loader, holding, &block);
    struct segment *segment = blocks_add_segment(&loader->blocks, block, holding);
    segment->is_mapping = record->kind == MEMORY_MAPPING;
    segment->block.holder = holding->block.holder;
    holding->references++;
    holding->first_segment = holding->first_segment ? holding->first_segment : segment;
    if (holding->account == ACCOUNT_TORCH_SEGMENTS)
        note_event(loader, holding->kind == MEMORY_PHYSICAL ? EVENT_MAP : EVENT_SEGMENT_ALLOC, &block, record->stack);
}

static void on_allocate(struct loader *loader, const struct record_allocate *record)
{
    loader_advance(loader, frame_of(loader->symbols, record->stack), ACTIVITY_ALLOCATE, 0);
    add_allocation(loader, &(struct record_live_allocation){record->kind, record->address, record->size, record->device,
                                                            record->by_nccl, record->stack, record->physical,
                                                            record->torch_stream});
    /* PyTorch's allocator may get some of the pieces that it asks for, and still fail. */
    if (!frame_of(loader->symbols, record->stack)->in_torch_allocator || record->kind == MEMORY_STREAM_ORDERED)
        loader->process->out_of_memory.allocations_since++;
}

static void on_release(struct loader *loader, const struct record_release *record)
{
    const struct frame *stack = frame_of(loader->symbols, record->stack);
    loader_advance(loader, stack, ACTIVITY_FREE, 0);
    struct segment *segment;
    if (record->kind == MEMORY_PHYSICAL || record->kind == MEMORY_PHYSICAL_HOST)
        release_handle(loader, record->address, stack);
    else if (record->kind == MEMORY_RESERVATION)
        forget_sleeper(loader, record->address);
    else if ((segment = blocks_segment_at(&loader->blocks, record->address))) {
        if (segment->is_mapping && segment->holding->account == ACCOUNT_TORCH_SEGMENTS && stack->native &&
            !stack->in_torch_allocator)
            put_to_sleep(loader, segment);
        release_segment(loader, segment, record->stack);
    }
}

static void on_reserved(struct loader *loader, uint64_t index, uint64_t reserved)
{
    struct device *device = ledger_device(&loader->process->ledger, index);
    loader->reserved_on_all += reserved - device->reported_reserved;
    device->reported_reserved = reserved;
    loader->process->peak_reserved = MAX(loader->process->peak_reserved, loader->reserved_on_all);
}

static void on_sample(struct loader *loader, const struct record_device_memory *sample)
{
    struct ledger *ledger = &loader->process->ledger;
    ledger_take_sample(ledger, sample);
    if (ledger_device(ledger, sample->device)->accounts[ACCOUNT_STREAM_ORDERED_TENSORS])
        on_reserved(loader, sample->device, sample->pool_reserved);
}

static void set_unseen(struct loader *loader, struct device *device, int64_t tensors, int64_t segments)
{
    int64_t *unseen = loader->gap.unseen_bytes[device->index];
    struct ledger *ledger = &loader->process->ledger;
    ledger_begin(ledger, device);
    ledger_add(device, ACCOUNT_TENSORS, tensors - unseen[0]);
    ledger_add(device, ACCOUNT_TORCH_SEGMENTS, segments - unseen[1]);
    unseen[0] = tensors;
    unseen[1] = segments;
}

/* The timeline follows PyTorch's totals through the digest, though the blocks are those from before it. */
static void follow_totals(struct loader *loader, const struct record_tensor_totals *totals)
{
    struct device *device = ledger_device(&loader->process->ledger, totals->device);
    set_unseen(loader, device, 0, 0);
    if (totals->allocated <= totals->reserved && totals->reserved <= INT64_MAX / 2)
        set_unseen(loader, device, (int64_t)(totals->allocated - MIN(device->accounts[ACCOUNT_TENSORS], INT64_MAX / 2)),
                   (int64_t)(totals->reserved - MIN(device->accounts[ACCOUNT_TORCH_SEGMENTS], INT64_MAX / 2)));
}

static void restate_allocation(struct loader *loader, const struct record_live_allocation *record)
{
    bool is_handle = record->kind == MEMORY_PHYSICAL || record->kind == MEMORY_PHYSICAL_HOST;
    struct holding *holding = is_handle ? TABLE_FIND(loader->physical, record->address) : NULL;
    struct segment *segment = is_handle ? NULL : blocks_segment_at(&loader->blocks, record->address);
    if (record->kind != MEMORY_RESERVATION && !is_confirmed(holding   ? &holding->block
                                                            : segment ? &segment->block
                                                                      : NULL,
                                                            record->address, record->size, record->stack))
        add_allocation(loader, record);
}

static __thread VECTOR(struct segment *) walked;

static void note_walked(const void *node, VISIT visit, int depth)
{
    (void)depth;
    if (visit == postorder || visit == leaf)
        PUSH(&walked, *(struct segment *const *)node);
}

void load_unconfirm_memory(struct loader *loader)
{
    loader->process->ledger.is_unsure = true;
    FOR_EACH_DEVICE(device, &loader->process->ledger) {
        set_unseen(loader, device, 0, 0);
    }
    for (struct block *tensor = loader->blocks.tensors; tensor; tensor = tensor->hh.next)
        tensor->unconfirmed = tensor->size;
    for (struct holding *holding = loader->physical; holding; holding = holding->hh.next)
        holding->block.unconfirmed = true;
    twalk(loader->blocks.segment_tree, note_walked);
    FOR_EACH(segment, &walked) {
        (*segment)->block.unconfirmed = true;
    }
    RELEASE(&walked);
}

void load_sweep_memory(struct loader *loader)
{
    load_sweep_tensors(loader);
    twalk(loader->blocks.segment_tree, note_walked);
    FOR_EACH(segment, &walked) {
        if ((*segment)->block.unconfirmed)
            release_segment(loader, *segment, 0);
    }
    RELEASE(&walked);
    for (struct holding *holding = loader->physical, *next; holding; holding = next) {
        next = holding->hh.next;
        if (holding->block.unconfirmed)
            release_handle(loader, holding->key, frame_of(loader->symbols, 0));
    }
    loader->process->ledger.is_unsure = false;
    FOR_EACH_DEVICE(device, &loader->process->ledger) {
        ledger_begin(&loader->process->ledger, device);
        ledger_commit(&loader->process->ledger, device);
    }
}

bool load_memory_record(struct loader *loader, const struct record *record)
{
    switch (record->tag) {
    case TAG_tensor_totals:
        if (loader->gap.in_digest)
            follow_totals(loader, &record->tensor_totals);
        on_reserved(loader, record->tensor_totals.device, record->tensor_totals.reserved);
        return true;
    case TAG_allocate:
        on_allocate(loader, &record->allocate);
        return true;
    case TAG_release:
        on_release(loader, &record->release);
        return true;
    case TAG_device_memory:
        on_sample(loader, &record->device_memory);
        return true;
    case TAG_live_tensor:
        if (loader->restating)
            load_restate_tensor(loader, site_of(loader->symbols, record->live_tensor.site),
                                record->live_tensor.address);
        return true;
    case TAG_made_in_capture:
        loader->gap.made_in_capture = record->made_in_capture.address;
        return true;
    case TAG_live_allocation:
        if (loader->restating)
            restate_allocation(loader, &record->live_allocation);
        return true;
    default:
        return false;
    }
}

void load_charge_executable(struct loader *loader, const struct recording *recording, int sign)
{
    struct ledger *ledger = &loader->process->ledger;
    struct device *device = ledger_device(ledger, recording->device);
    ledger_begin(ledger, device);
    ledger_add(device, sign > 0 ? ACCOUNT_EXECUTABLES : ACCOUNT_DESTROYED_EXECUTABLES,
               (int64_t)recording->device_bytes);
    ledger_add(device, ACCOUNT_EXECUTABLES_ON_HOST, sign * (int64_t)recording->host_bytes);
    struct growth *growth = &loader->process->growth;
    growth_change(growth,
                  growth_holder(growth, (struct site){recording->stack, recording->context},
                                growth_index(GROWING_EXECUTABLES, device->index)),
                  sign * (int64_t)recording->device_bytes);
    ledger_commit(ledger, device);
}

static void drop_reference(struct holding *holding)
{
    if (!--holding->references)
        free(holding);
}

static void drop_segment(void *segment)
{
    drop_reference(((struct segment *)segment)->holding);
    free(segment);
}

void load_release_memory(struct loader *loader)
{
    HASH_CLEAR(hh, loader->blocks.tensors);
    HASH_CLEAR(hh, loader->sleepers);
    struct holding *holding = loader->physical;
    HASH_CLEAR(hh, loader->physical);
    for (struct holding *next; holding; holding = next) {
        next = holding->hh.next;
        if (holding->has_handle)
            drop_reference(holding);
    }
    tdestroy(loader->blocks.segment_tree, drop_segment);
}
