#include "captured_addresses.h"

#include <utlist.h>

struct captured_address {
    struct address_history history;
    struct recording *recording;
    uint32_t node;
    uint64_t block_address;
    struct block *tensor;
    struct segment *segment;
    bool on_tensor, freed, unmapped, queued, stream_ordered, is_written;
    struct stale_use *provisional; /* counted as reused, until it is seen to be given up and taken back by design */
    uint32_t freed_again;          /* the stack that freed the provisional owner */
    struct captured_address *next, *tensor_prev, *tensor_next, *segment_prev, *segment_next;
};

static void leave_tensor(struct captured_address *held)
{
    if (held->tensor)
        DL_DELETE2(held->tensor->captured_addresses, held, tensor_prev, tensor_next);
    held->tensor = NULL;
}

static void leave_segment(struct captured_address *held)
{
    if (held->segment)
        DL_DELETE2(held->segment->block.captured_addresses, held, segment_prev, segment_next);
    held->segment = NULL;
}

static void watch(struct captured_address *held, struct block *tensor, struct segment *segment)
{
    if (tensor && !held->tensor) {
        held->tensor = tensor;
        DL_APPEND2(tensor->captured_addresses, held, tensor_prev, tensor_next);
    }
    if (segment && !held->segment) {
        held->segment = segment;
        DL_APPEND2(segment->block.captured_addresses, held, segment_prev, segment_next);
    }
}

static void queue(struct captured_address *held)
{
    if (!held->queued)
        PUSH(&held->recording->changed_addresses, held);
    held->queued = true;
}

/* A recording's addresses are added together, so if it has one on this memory already, that is the list's last. */
static bool is_covered(struct captured_address *last, const struct recording *recording,
                       const struct address_history *history, uint32_t node)
{
    return last->recording == recording && last->history.trust >= history->trust && !history->collective &&
           (!recording->addresses_by_node || last->node == node);
}

/* A collective's node is UINT32_MAX, which wraps round to the first list. */
static struct captured_address **list_for(struct recording *recording, uint32_t node)
{
    size_t index = recording->addresses_by_node ? (uint32_t)(node + 1) : 0;
    EXTEND(&recording->captured_addresses, index + 1);
    return &recording->captured_addresses.items[index];
}

void addresses_add(struct recording *recording, const struct input *input, struct address_history history,
                   struct blocks *blocks)
{
    struct segment *segment = blocks_segment_at(blocks, input->address);
    if (!segment || segment->holding->kind == MEMORY_GRAPH)
        return;
    /* Graphs go on using blocks of their pool that were freed, by design. Cudagraph trees check their inputs'
     * addresses before every replay. For both, only the loss of the whole segment is a fault. */
    bool on_tensor = segment_holds_tensors(segment) && input->block_serial && !recording->may_check_own_inputs;
    struct block *tensor = on_tensor ? blocks_tensor_at(blocks, input->block_address) : NULL;
    tensor = tensor && tensor->serial == input->block_serial ? tensor : NULL;
    struct captured_address *neighbours = tensor      ? tensor->captured_addresses
                                          : on_tensor ? NULL
                                                      : segment->block.captured_addresses;
    struct captured_address *last = !neighbours ? NULL : tensor ? neighbours->tensor_prev : neighbours->segment_prev;
    if (last && last->on_tensor == on_tensor && is_covered(last, recording, &history, input->node)) {
        last->is_written |= input->access >= ACCESS_WRITE;
        return;
    }

    struct captured_address *held = malloc(sizeof *held);
    if (!held)
        fatal("out of memory");
    history.recording = recording;
    history.address = input->address;
    history.pinned = segment->holding->account == ACCOUNT_PINNED;
    history.size = input->block_size ? input->block_size : segment->block.size;
    history.allocated = input->block_size ? (struct site){input->stack, input->context}
                                          : (struct site){segment->block.stack, segment->block.context};
    *held = (struct captured_address){.history = history,
                                      .recording = recording,
                                      .node = input->node,
                                      .block_address = input->block_size ? input->block_address : segment->block.key,
                                      .on_tensor = on_tensor,
                                      .is_written = input->access >= ACCESS_WRITE,
                                      .freed = on_tensor && !tensor,
                                      .stream_ordered = segment->holding->kind == MEMORY_STREAM_ORDERED};
    struct captured_address **list = list_for(recording, input->node);
    LL_PREPEND(*list, held);
    watch(held, tensor, segment);
    if (held->freed) {
        held->history.freed = (struct site){input->freed_stack, 0};
        queue(held);
    }
}

static void drop_list(struct captured_address **list)
{
    for (struct captured_address *held; (held = *list); free(held)) {
        *list = held->next;
        leave_tensor(held);
        leave_segment(held);
    }
}

void addresses_drop(struct recording *recording, int64_t node)
{
    if (node == ALL_NODES || !recording->addresses_by_node) {
        FOR_EACH(list, &recording->captured_addresses) {
            drop_list(list);
        }
        RELEASE(&recording->captured_addresses);
        RELEASE(&recording->changed_addresses);
        return;
    }
    size_t kept = 0;
    FOR_EACH(held, &recording->changed_addresses) {
        if ((*held)->node != node)
            recording->changed_addresses.items[kept++] = *held;
    }
    recording->changed_addresses.count = kept;
    if ((size_t)node + 1 < recording->captured_addresses.count)
        drop_list(list_for(recording, node));
}

void addresses_enable(struct recording *recording, uint32_t node, bool is_enabled)
{
    EXTEND(&recording->is_disabled, (size_t)node + 1);
    recording->is_disabled.items[node] = !is_enabled;
    if (!recording->addresses_by_node)
        addresses_drop(recording, ALL_NODES);
}

const struct recording *addresses_writer_of(const struct block *tensor)
{
    const struct recording *busiest = NULL;
    for (const struct captured_address *held = tensor->captured_addresses; held; held = held->tensor_next)
        if (held->is_written && (!busiest || held->recording->launches > busiest->launches))
            busiest = held->recording;
    return busiest;
}

const struct recording *addresses_user_of(const struct block *tensor)
{
    return tensor->captured_addresses ? tensor->captured_addresses->recording : NULL;
}

static void take_name(struct captured_address *held, const struct block *block)
{
    if (held->history.name)
        return;
    held->history.name = block->name;
    held->history.serial = block->serial;
}

/* The first free is the one to report, whoever has had the block since. */
NOT_INLINED void addresses_note_free(struct block *tensor, struct site site)
{
    for (struct captured_address *held; (held = tensor->captured_addresses);) {
        leave_tensor(held);
        held->freed = true;
        take_name(held, tensor);
        held->history.freed = held->provisional ? held->history.freed : site;
        held->freed_again = site.stack;
        queue(held);
    }
}

void addresses_note_unmap(struct segment *segment, struct site site)
{
    for (struct captured_address *held; (held = segment->block.captured_addresses);) {
        leave_segment(held);
        held->unmapped = true;
        held->freed_again = held->on_tensor ? held->freed_again : site.stack;
        take_name(held, held->tensor ?: &segment->block);
        held->history.unmapped = site;
        if (!held->on_tensor && !held->provisional)
            held->history.freed = site;
        queue(held);
    }
}

static struct stale_use *count_stale(struct address_checks *checks, struct captured_address *held,
                                     enum staleness staleness, struct event replay)
{
    struct site cause = held->history.freed.stack ? held->history.freed : held->history.unmapped;
    uint64_t key = mix(mix(mix(mix(0, cause.stack), cause.context), staleness), held->history.trust);
    key = held->history.remapped ? mix(key, held->history.registration) : key;
    struct stale_use *use = TABLE_ENSURE(checks->stale, key);
    if (!use->addresses++) {
        use->staleness = staleness;
        use->history = held->history;
        use->history.replayed = replay.site;
        use->history.step = replay.step;
        use->history.position = replay.position;
    }
    return use;
}

static bool are_of_one_line(const struct symbols *symbols, uint32_t a, uint32_t b)
{
    const struct frame *left = frame_of(symbols, frame_of(symbols, a)->own_frame ?: a),
                       *right = frame_of(symbols, frame_of(symbols, b)->own_frame ?: b);
    return left->line == right->line && !strcmp(left->file, right->file);
}

/* A steady loop also gives a stranger the same block in every step. But a stranger is neither made nor freed where the
 * graph's own tensor was. */
static bool is_renewed_input(const struct symbols *symbols, const struct captured_address *held)
{
    return are_of_one_line(symbols, held->history.freed.stack, held->freed_again) ||
           are_of_one_line(symbols, held->history.allocated.stack, held->history.owner.stack);
}

/* A program may free an input and allocate it again before each replay, counting on getting the same block. The
 * first time that looks just like a block that went to a stranger; the second time tells them apart. */
static void check_owner(struct address_checks *checks, struct captured_address *held, struct segment *segment,
                        struct blocks *blocks, const struct symbols *symbols, struct event replay)
{
    struct block *owner = segment_holds_tensors(segment)
                              ? blocks_tensor_around(blocks, held->history.address, held->block_address)
                              : &segment->block;
    bool same_block = owner && owner->key == held->block_address && owner->size == held->history.size;
    struct site expected = held->provisional ? held->history.owner : held->history.allocated;
    if (same_block && owner->stack == expected.stack && (!held->provisional || is_renewed_input(symbols, held))) {
        if (held->provisional)
            held->provisional->addresses--;
        held->provisional = NULL;
        held->history.allocated = expected;
        held->history.unmapped = (struct site){0};
    } else if (!held->provisional) {
        held->history.owner = owner ? (struct site){owner->stack, owner->context} : (struct site){0};
        held->history.owners_name = owner ? owner->name : NULL;
        struct stale_use *use = count_stale(checks, held, owner ? STALE_REUSED : STALE_FREED, replay);
        held->provisional = same_block ? use : NULL;
    } else {
        same_block = false;
    }
    held->freed = false;
    watch(held, same_block && owner != &segment->block ? owner : NULL, segment);
}

static void check(struct address_checks *checks, struct captured_address *held, struct blocks *blocks,
                  const struct symbols *symbols, struct event replay)
{
    struct segment *segment = blocks_segment_at(blocks, held->history.address);
    bool unmapped = held->unmapped;
    held->queued = held->unmapped = false;
    if (!segment) {
        count_stale(checks, held, held->stream_ordered ? STALE_FREED : STALE_UNMAPPED, replay);
        return;
    }
    /* Sleep modes unmap memory and map it again in the same place. NCCL has registered the old pages, though. */
    bool remapped = unmapped && segment->is_mapping && !held->freed;
    if (remapped && held->history.registration != NOT_REGISTERED) {
        held->history.remapped = true;
        count_stale(checks, held, STALE_UNMAPPED, replay);
    } else if (remapped || held->recording->may_check_own_inputs || (held->tensor && !held->freed)) {
        watch(held, NULL, segment);
    } else {
        check_owner(checks, held, segment, blocks, symbols, replay);
    }
}

void addresses_check(struct address_checks *checks, struct recording *recording, struct blocks *blocks,
                     const struct symbols *symbols, struct event replay)
{
    size_t kept = 0;
    FOR_EACH(held, &recording->changed_addresses) {
        if ((*held)->node < recording->is_disabled.count && recording->is_disabled.items[(*held)->node])
            recording->changed_addresses.items[kept++] = *held;
        else
            check(checks, *held, blocks, symbols, replay);
    }
    recording->changed_addresses.count = kept;
}
