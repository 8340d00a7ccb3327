/* Follows the driver's memory into the blocks, the ledger and the pools. */
#include "load_buffers.h"

#include <search.h>

enum { ERROR_OUT_OF_MEMORY = 2 };

static struct block new_block(struct replay *replay, uint64_t address, uint64_t size, uint64_t device, uint32_t stack)
{
    struct block block = {.key = address};
    struct request request = request_for(replay->symbols, stack, size, device);
    describe_block(replay, &block, &request);
    return block;
}

/* ---- memory from the driver ---- */

static void charge(struct replay *replay, const struct holding *holding, int sign)
{
    struct process *process = replay->process;
    struct device *device = ledger_device(&process->ledger, holding->block.device);
    int64_t bytes = sign * (int64_t)holding->block.size;
    ledger_begin(&process->ledger, device);
    ledger_add(device, holding->account, bytes);
    if (holding->pool)
        ledger_add(device, ACCOUNT_POOL_SEGMENTS, bytes);
    if (holding->kind == MEMORY_STREAM_ORDERED)
        ledger_add(device, ACCOUNT_STREAM_ORDERED, bytes);
    if (holding->account == ACCOUNT_TENSORS) {
        ledger_add(device, ACCOUNT_STREAM_ORDERED_TENSORS, bytes);
        replay->allocated_on_all += bytes;
    }
    ledger_commit(&process->ledger, device);
    if (holding->account <= ACCOUNT_TORCH_SEGMENTS) {
        struct usage usage = ledger_usage(&process->ledger, device);
        if (!process->ledger.is_unsure)
            device->peak_held = MAX(device->peak_held, usage_total(&usage) - usage.parts[PART_REST]);
        replay->held_on_all += bytes;
    }
    if (process->ledger.is_unsure)
        return;
    process->peak_held = MAX(process->peak_held, replay->held_on_all);
    process->peak_allocated = MAX(process->peak_allocated, replay->allocated_on_all);
}

static enum account account_for(struct replay *replay, const struct record_live_allocation *record)
{
    const struct frame *stack = frame_of(replay->symbols, record->stack);
    if (record->kind == MEMORY_PINNED_HOST || record->kind == MEMORY_PHYSICAL_HOST)
        return ACCOUNT_PINNED;
    if (record->kind == MEMORY_IMPORTED)
        return ACCOUNT_IMPORTED;
    if (record->kind == MEMORY_GRAPH)
        return ACCOUNT_GRAPH_NODES;
    if (stack->in_torch_allocator && record->kind == MEMORY_STREAM_ORDERED)
        return ACCOUNT_TENSORS; /* the cudaMallocAsync back end reports no tensors: these are its tensors */
    if (stack->in_torch_allocator && replay->process->has_tensors)
        return ACCOUNT_TORCH_SEGMENTS;
    if (record->kind == MEMORY_MANAGED)
        return ACCOUNT_MANAGED;
    if (record->by_nccl || !strcmp(stack->library, "libnccl"))
        return ACCOUNT_NCCL;
    return ledger_library(&replay->process->ledger, *stack->library ? stack->library : "unknown library");
}

static bool is_buffer(const struct holding *holding)
{
    return holding->account <= LAST_ACCOUNT_IN_USE || holding->account == ACCOUNT_MANAGED;
}

static void add_to_pool(struct replay *replay, struct holding *holding)
{
    struct process *process = replay->process;
    const struct block *block = &holding->block;
    const struct frame *stack = frame_of(replay->symbols, block->stack);
    struct capture *capture = captures_served_by(&replay->captures, replay->thread, stack);
    bool of_dropped_capture = replay->restating && replay->gap.made_in_capture == block->key;
    if (!capture && !stack->in_tree_pool && !of_dropped_capture)
        return;
    bool of_trees = !capture || frame_of(replay->symbols, capture->stack)->in_cudagraph_trees;
    struct pool **pool = of_trees ? &process->pools.of_trees[block->device] : &capture->pool;
    if (of_dropped_capture && !stack->in_cudagraph_trees)
        pool = &replay->gap.pools[block->device];
    struct pool_growth growth = {.capture = capture ? capture->key : 0,
                                 .stack = capture ? capture->stack : block->stack,
                                 .context = capture ? capture->context : block->context,
                                 .step = MAX(block->step, 1),
                                 .bytes = block->size};
    uint64_t before = ledger_device(&process->ledger, block->device)->accounts[ACCOUNT_POOL_SEGMENTS];
    pools_grow(&process->pools, pool, block->device, before + block->size, growth);
    holding->pool = *pool;
    /* How much of it was in use at once was not seen, so it is given the benefit of the doubt. */
    struct device *device = ledger_device(&process->ledger, block->device);
    if (replay->restating)
        device->peak_pool_tensors = MAX(device->peak_pool_tensors, before + block->size);
}

static struct holding *hold(struct replay *replay, const struct record_live_allocation *record)
{
    struct holding *holding = calloc(1, sizeof *holding);
    if (!holding)
        fatal("out of memory");
    *holding =
        (struct holding){.key = record->address,
                         .block = new_block(replay, record->address, record->size, record->device, record->stack),
                         .kind = record->kind,
                         .account = account_for(replay, record)};
    holding->block.in_pool = record->kind == MEMORY_GRAPH;
    if (holding->account == ACCOUNT_TORCH_SEGMENTS)
        add_to_pool(replay, holding);
    else if (is_buffer(holding))
        buffer_allocated(replay, &holding->block);
    if (holding->account == ACCOUNT_GRAPH_NODES)
        captures_note_allocation(&replay->captures, replay->thread, record->size, NULL);
    charge(replay, holding, 1);
    return holding;
}

/* Physical memory lasts until its handle and all its mappings are gone. */
static void let_go(struct replay *replay, struct holding *holding, const struct frame *stack)
{
    if (--holding->references)
        return;
    if (is_buffer(holding))
        buffer_freed(replay, &holding->block, stack);
    if (holding->pool)
        pools_shrink(holding->pool, holding->block.size);
    charge(replay, holding, -1);
    if (TABLE_FIND(replay->physical, holding->key) == holding)
        HASH_DEL(replay->physical, holding);
    free(holding);
}

/* A released handle stays known while it is mapped, since the program can retain it from an address and map it again.
 */
static void release_handle(struct replay *replay, uint64_t handle, const struct frame *stack)
{
    struct holding *holding = TABLE_FIND(replay->physical, handle);
    if (!holding || !holding->has_handle)
        return;
    holding->has_handle = false;
    let_go(replay, holding, stack);
}

static void add_physical(struct replay *replay, const struct record_live_allocation *record)
{
    release_handle(replay, record->address, frame_of(replay->symbols, 0));
    struct holding *holding = TABLE_FIND(replay->physical, record->address);
    if (holding)
        HASH_DEL(replay->physical, holding);
    holding = hold(replay, record);
    holding->has_handle = true;
    holding->references++;
    TABLE_ADD(replay->physical, holding);
}

static void release_segment(struct replay *replay, struct segment *segment, uint32_t stack)
{
    struct holding *holding = segment->holding;
    if (holding->account == ACCOUNT_TORCH_SEGMENTS)
        note_event(replay, holding->kind == MEMORY_PHYSICAL ? EVENT_UNMAP : EVENT_SEGMENT_FREE, &segment->block, stack);
    if (holding->first_segment == segment)
        holding->first_segment = NULL;
    holds_note_unmap(segment, replay_site(replay, stack));
    blocks_remove_segment(&replay->blocks, segment);
    let_go(replay, holding, frame_of(replay->symbols, stack));
}

static void add_allocation(struct replay *replay, const struct record_live_allocation *record)
{
    if (record->kind == MEMORY_RESERVATION || record->kind >= MEMORY_KINDS)
        return;
    if (record->kind == MEMORY_PHYSICAL || record->kind == MEMORY_PHYSICAL_HOST) {
        add_physical(replay, record);
        return;
    }
    struct block block = new_block(replay, record->address, record->size, record->device, record->stack);
    /* What it overlaps went away unseen. */
    for (struct segment *stale; (stale = blocks_segment_overlapping(&replay->blocks, block.key, block.size));)
        release_segment(replay, stale, 0);
    struct holding *holding = record->kind == MEMORY_MAPPING ? TABLE_FIND(replay->physical, record->physical) : NULL;
    holding = holding ? holding : hold(replay, record);
    struct segment *segment = blocks_add_segment(&replay->blocks, block, holding);
    segment->is_mapping = record->kind == MEMORY_MAPPING;
    holding->references++;
    holding->first_segment = holding->first_segment ? holding->first_segment : segment;
    if (holding->account == ACCOUNT_TORCH_SEGMENTS)
        note_event(replay, holding->kind == MEMORY_PHYSICAL ? EVENT_MAP : EVENT_SEGMENT_ALLOC, &block, record->stack);
}

static void on_allocate(struct replay *replay, const struct record_allocate *record)
{
    replay_advance(replay, frame_of(replay->symbols, record->stack), ACTIVITY_ALLOCATE, 0);
    add_allocation(replay, &(struct record_live_allocation){record->kind, record->address, record->size, record->device,
                                                            record->by_nccl, record->stack, record->physical});
    /* PyTorch's allocator may get some of the pieces that it asks for, and still fail. */
    if (!frame_of(replay->symbols, record->stack)->in_torch_allocator || record->kind == MEMORY_STREAM_ORDERED)
        replay->process->shortage.allocations_since++;
}

static void on_release(struct replay *replay, const struct record_release *record)
{
    const struct frame *stack = frame_of(replay->symbols, record->stack);
    replay_advance(replay, stack, ACTIVITY_FREE, 0);
    struct segment *segment;
    if (record->kind == MEMORY_PHYSICAL || record->kind == MEMORY_PHYSICAL_HOST)
        release_handle(replay, record->address, stack);
    else if (record->kind != MEMORY_RESERVATION && (segment = blocks_segment_at(&replay->blocks, record->address)))
        release_segment(replay, segment, record->stack);
}

/* ---- totals and shortages ---- */

static void on_reserved(struct replay *replay, uint64_t index, uint64_t reserved)
{
    struct device *device = ledger_device(&replay->process->ledger, index);
    replay->reserved_on_all += reserved - device->reported_reserved;
    device->reported_reserved = reserved;
    replay->process->peak_reserved = MAX(replay->process->peak_reserved, replay->reserved_on_all);
}

static void on_sample(struct replay *replay, const struct record_device_memory *sample)
{
    struct ledger *ledger = &replay->process->ledger;
    ledger_take_sample(ledger, sample);
    if (ledger_device(ledger, sample->device)->accounts[ACCOUNT_STREAM_ORDERED_TENSORS])
        on_reserved(replay, sample->device, sample->pool_reserved);
}

static void on_shortage(struct replay *replay, uint64_t device, uint64_t size, uint32_t stack, bool final)
{
    struct process *process = replay->process;
    struct block request = new_block(replay, 0, size, device, stack);
    ledger_device(&process->ledger, device);
    process->shortage = (struct shortage){.request = request,
                                          .position = process->ledger.now.position,
                                          .reached_program = final,
                                          .kernels_before = process->kernels.eager + process->launches,
                                          .failures = process->shortage.failures + final,
                                          .retries = process->shortage.retries + !final};
    if (final)
        note_event(replay, EVENT_OOM, &request, stack);
}

static void on_allocation_failed(struct replay *replay, const struct record_allocation_failed *record)
{
    /* PyTorch's own allocator empties its cache and tries again, and reports for itself if that fails too. */
    bool retried =
        frame_of(replay->symbols, record->stack)->in_torch_allocator && record->kind != MEMORY_STREAM_ORDERED;
    if (record->kind != MEMORY_PINNED_HOST && record->kind != MEMORY_PHYSICAL_HOST &&
        record->kind != MEMORY_RESERVATION)
        on_shortage(replay, record->device, record->size, record->stack, !retried);
}

/* Executables take memory too, without saying how much or where. The last one's device stands in. */
static void on_call_failed(struct replay *replay, const struct record_call_failed *record)
{
    const struct history *history = &replay->process->history;
    if (record->result == ERROR_OUT_OF_MEMORY && starts_with(string_of(replay->symbols, record->call), "cuGraph") &&
        replay->process->shortage.request.stack != record->stack)
        on_shortage(replay, history->recordings.count ? LAST(&history->recordings)->device : 0, 0, record->stack, true);
}

/* ---- across a gap ---- */

static void set_unseen(struct replay *replay, struct device *device, int64_t tensors, int64_t segments)
{
    int64_t *unseen = replay->gap.unseen_bytes[device->index];
    struct ledger *ledger = &replay->process->ledger;
    ledger_begin(ledger, device);
    ledger_add(device, ACCOUNT_TENSORS, tensors - unseen[0]);
    ledger_add(device, ACCOUNT_TORCH_SEGMENTS, segments - unseen[1]);
    unseen[0] = tensors;
    unseen[1] = segments;
}

/* The timeline follows PyTorch's totals through the digest, though the blocks are those from before it. */
static void follow_totals(struct replay *replay, const struct record_tensor_totals *totals)
{
    struct device *device = ledger_device(&replay->process->ledger, totals->device);
    set_unseen(replay, device, 0, 0);
    if (totals->allocated <= totals->reserved && totals->reserved <= INT64_MAX / 2)
        set_unseen(replay, device, (int64_t)(totals->allocated - MIN(device->accounts[ACCOUNT_TENSORS], INT64_MAX / 2)),
                   (int64_t)(totals->reserved - MIN(device->accounts[ACCOUNT_TORCH_SEGMENTS], INT64_MAX / 2)));
}

static void restate_allocation(struct replay *replay, const struct record_live_allocation *record)
{
    bool is_handle = record->kind == MEMORY_PHYSICAL || record->kind == MEMORY_PHYSICAL_HOST;
    struct holding *holding = is_handle ? TABLE_FIND(replay->physical, record->address) : NULL;
    struct segment *segment = is_handle ? NULL : blocks_segment_at(&replay->blocks, record->address);
    if (record->kind != MEMORY_RESERVATION && !is_confirmed(holding   ? &holding->block
                                                            : segment ? &segment->block
                                                                      : NULL,
                                                            record->address, record->size, record->stack))
        add_allocation(replay, record);
}

static __thread VECTOR(struct segment *) walked;

static void note_walked(const void *node, VISIT visit, int depth)
{
    (void)depth;
    if (visit == postorder || visit == leaf)
        PUSH(&walked, *(struct segment *const *)node);
}

void replay_doubt_memory(struct replay *replay)
{
    replay->process->ledger.is_unsure = true;
    FOR_EACH_DEVICE(device, &replay->process->ledger) {
        set_unseen(replay, device, 0, 0);
    }
    for (struct block *tensor = replay->blocks.tensors; tensor; tensor = tensor->hh.next)
        tensor->doubted = tensor->size;
    for (struct holding *holding = replay->physical; holding; holding = holding->hh.next)
        holding->block.doubted = true;
    twalk(replay->blocks.segment_tree, note_walked);
    FOR_EACH(segment, &walked) {
        (*segment)->block.doubted = true;
    }
    RELEASE(&walked);
}

void replay_sweep_memory(struct replay *replay)
{
    replay_sweep_tensors(replay);
    twalk(replay->blocks.segment_tree, note_walked);
    FOR_EACH(segment, &walked) {
        if ((*segment)->block.doubted)
            release_segment(replay, *segment, 0);
    }
    RELEASE(&walked);
    for (struct holding *holding = replay->physical, *next; holding; holding = next) {
        next = holding->hh.next;
        if (holding->block.doubted)
            release_handle(replay, holding->key, frame_of(replay->symbols, 0));
    }
    replay->process->ledger.is_unsure = false;
    FOR_EACH_DEVICE(device, &replay->process->ledger) {
        ledger_begin(&replay->process->ledger, device);
        ledger_commit(&replay->process->ledger, device);
    }
}

bool replay_memory_record(struct replay *replay, const struct record *record)
{
    switch (record->tag) {
    case TAG_tensor_totals:
        if (replay->gap.in_digest)
            follow_totals(replay, &record->tensor_totals);
        on_reserved(replay, record->tensor_totals.device, record->tensor_totals.reserved);
        return true;
    case TAG_allocate:
        on_allocate(replay, &record->allocate);
        return true;
    case TAG_release:
        on_release(replay, &record->release);
        return true;
    case TAG_device_memory:
        on_sample(replay, &record->device_memory);
        return true;
    case TAG_allocation_failed:
        on_allocation_failed(replay, &record->allocation_failed);
        return true;
    case TAG_tensor_out_of_memory:
        on_shortage(replay, record->tensor_out_of_memory.device, record->tensor_out_of_memory.size,
                    record->tensor_out_of_memory.stack, true);
        return true;
    case TAG_call_failed:
        on_call_failed(replay, &record->call_failed);
        return false;
    case TAG_live_tensor:
        if (replay->restating)
            replay_restate_tensor(replay, site_of(replay->symbols, record->live_tensor.site),
                                  record->live_tensor.address);
        return true;
    case TAG_made_in_capture:
        replay->gap.made_in_capture = record->made_in_capture.address;
        return true;
    case TAG_live_allocation:
        if (replay->restating)
            restate_allocation(replay, &record->live_allocation);
        return true;
    default:
        return false;
    }
}

void replay_charge_executable(struct replay *replay, const struct recording *recording, int sign)
{
    struct ledger *ledger = &replay->process->ledger;
    struct device *device = ledger_device(ledger, recording->device);
    ledger_begin(ledger, device);
    ledger_add(device, sign > 0 ? ACCOUNT_EXECUTABLES : ACCOUNT_DESTROYED_EXECUTABLES,
               (int64_t)recording->device_bytes);
    ledger_add(device, ACCOUNT_EXECUTABLES_ON_HOST, sign * (int64_t)recording->host_bytes);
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

void replay_release_memory(struct replay *replay)
{
    HASH_CLEAR(hh, replay->blocks.tensors);
    struct holding *holding = replay->physical;
    HASH_CLEAR(hh, replay->physical);
    for (struct holding *next; holding; holding = next) {
        next = holding->hh.next;
        if (holding->has_handle)
            drop_reference(holding);
    }
    tdestroy(replay->blocks.segment_tree, drop_segment);
}
