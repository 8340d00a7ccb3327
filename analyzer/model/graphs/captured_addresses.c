#include "captured_addresses.h"

#include <utlist.h>

struct hold {
    struct story story;
    struct recording *recording;
    uint32_t node;
    uint64_t block_address;
    struct block *tensor;
    struct segment *segment;
    bool on_tensor, freed, unmapped, queued, stream_ordered;
    struct stale_use *doubted; /* counted as reused, until the same line is seen to take the block back again */
    struct hold *next, *tensor_prev, *tensor_next, *segment_prev, *segment_next;
};

static void leave_tensor(struct hold *hold)
{
    if (hold->tensor)
        DL_DELETE2(hold->tensor->holds, hold, tensor_prev, tensor_next);
    hold->tensor = NULL;
}

static void leave_segment(struct hold *hold)
{
    if (hold->segment)
        DL_DELETE2(hold->segment->block.holds, hold, segment_prev, segment_next);
    hold->segment = NULL;
}

static void watch(struct hold *hold, struct block *tensor, struct segment *segment)
{
    if (tensor && !hold->tensor) {
        hold->tensor = tensor;
        DL_APPEND2(tensor->holds, hold, tensor_prev, tensor_next);
    }
    if (segment && !hold->segment) {
        hold->segment = segment;
        DL_APPEND2(segment->block.holds, hold, segment_prev, segment_next);
    }
}

static void queue(struct hold *hold)
{
    if (!hold->queued)
        PUSH(&hold->recording->changed_holds, hold);
    hold->queued = true;
}

/* A recording's holds are added together, so if it has one on this memory already, that is the list's last. */
static bool is_covered(struct hold *last, const struct recording *recording, const struct story *story, uint32_t node)
{
    return last->recording == recording && last->story.trust >= story->trust && !story->collective &&
           (!recording->holds_by_node || last->node == node);
}

/* A collective's node is UINT32_MAX, which wraps round to the first list. */
static struct hold **list_for(struct recording *recording, uint32_t node)
{
    size_t index = recording->holds_by_node ? (uint32_t)(node + 1) : 0;
    EXTEND(&recording->holds, index + 1);
    return &recording->holds.items[index];
}

void holds_add(struct recording *recording, const struct input *input, struct story story, struct blocks *blocks)
{
    struct segment *segment = blocks_segment_at(blocks, input->address);
    if (!segment || segment->holding->kind == MEMORY_GRAPH)
        return;
    /* Graphs go on using blocks of their pool that were freed, by design. Cudagraph trees check their inputs'
     * addresses before every replay. For both, only the loss of the whole segment is a fault. */
    bool on_tensor = segment_holds_tensors(segment) && input->block_serial && !recording->group->by_cudagraph_trees;
    struct block *tensor = on_tensor ? blocks_tensor_at(blocks, input->block_address) : NULL;
    tensor = tensor && tensor->serial == input->block_serial ? tensor : NULL;
    struct hold *neighbours = tensor ? tensor->holds : on_tensor ? NULL : segment->block.holds;
    struct hold *last = !neighbours ? NULL : tensor ? neighbours->tensor_prev : neighbours->segment_prev;
    if (last && last->on_tensor == on_tensor && is_covered(last, recording, &story, input->node))
        return;

    struct hold *hold = malloc(sizeof *hold);
    if (!hold)
        fatal("out of memory");
    story.recording = recording;
    story.address = input->address;
    story.pinned = segment->holding->account == ACCOUNT_PINNED;
    story.size = input->block_size ? input->block_size : segment->block.size;
    story.allocated = input->block_size ? (struct site){input->stack, input->context}
                                        : (struct site){segment->block.stack, segment->block.context};
    *hold = (struct hold){.story = story,
                          .recording = recording,
                          .node = input->node,
                          .block_address = input->block_size ? input->block_address : segment->block.key,
                          .on_tensor = on_tensor,
                          .freed = on_tensor && !tensor,
                          .stream_ordered = segment->holding->kind == MEMORY_STREAM_ORDERED};
    struct hold **list = list_for(recording, input->node);
    LL_PREPEND(*list, hold);
    watch(hold, tensor, segment);
    if (hold->freed) {
        hold->story.freed = (struct site){input->freed_stack, 0};
        queue(hold);
    }
}

static void drop_list(struct hold **list)
{
    for (struct hold *hold; (hold = *list); free(hold)) {
        *list = hold->next;
        leave_tensor(hold);
        leave_segment(hold);
    }
}

void holds_drop(struct recording *recording, int64_t node)
{
    if (node == ALL_NODES || !recording->holds_by_node) {
        FOR_EACH(list, &recording->holds) {
            drop_list(list);
        }
        RELEASE(&recording->holds);
        RELEASE(&recording->changed_holds);
        return;
    }
    size_t kept = 0;
    FOR_EACH(hold, &recording->changed_holds) {
        if ((*hold)->node != node)
            recording->changed_holds.items[kept++] = *hold;
    }
    recording->changed_holds.count = kept;
    if ((size_t)node + 1 < recording->holds.count)
        drop_list(list_for(recording, node));
}

void holds_enable(struct recording *recording, uint32_t node, bool is_enabled)
{
    EXTEND(&recording->is_disabled, (size_t)node + 1);
    recording->is_disabled.items[node] = !is_enabled;
    if (!recording->holds_by_node)
        holds_drop(recording, ALL_NODES);
}

/* The first free is the one that the story needs, whoever has had the block since. */
NOT_INLINED void holds_note_free(struct block *tensor, struct site site)
{
    for (struct hold *hold; (hold = tensor->holds);) {
        leave_tensor(hold);
        hold->freed = true;
        hold->story.freed = hold->doubted ? hold->story.freed : site;
        queue(hold);
    }
}

void holds_note_unmap(struct segment *segment, struct site site)
{
    for (struct hold *hold; (hold = segment->block.holds);) {
        leave_segment(hold);
        hold->unmapped = true;
        hold->story.unmapped = site;
        if (!hold->on_tensor && !hold->doubted)
            hold->story.freed = site;
        queue(hold);
    }
}

static struct stale_use *count_stale(struct holds *holds, struct hold *hold, enum staleness staleness,
                                     struct event replay)
{
    struct site cause = hold->story.freed.stack ? hold->story.freed : hold->story.unmapped;
    uint64_t key = mix(mix(mix(mix(0, cause.stack), cause.context), staleness), hold->story.trust);
    struct stale_use *use = TABLE_ENSURE(holds->stale, key);
    if (!use->addresses++) {
        use->staleness = staleness;
        use->story = hold->story;
        use->story.replayed = replay.site;
        use->story.step = replay.step;
        use->story.position = replay.position;
    }
    return use;
}

/* A program may free an input and allocate it again before each replay, counting on getting the same block. The
 * first time that looks just like a block that went to a stranger; the second time tells them apart. */
static void check_owner(struct holds *holds, struct hold *hold, struct segment *segment, struct blocks *blocks,
                        struct event replay)
{
    struct block *owner = segment_holds_tensors(segment)
                              ? blocks_tensor_around(blocks, hold->story.address, hold->block_address)
                              : &segment->block;
    bool same_block = owner && owner->key == hold->block_address && owner->size == hold->story.size;
    struct site expected = hold->doubted ? hold->story.owner : hold->story.allocated;
    if (same_block && owner->stack == expected.stack) {
        if (hold->doubted)
            hold->doubted->addresses--;
        hold->doubted = NULL;
        hold->story.allocated = expected;
        hold->story.unmapped = (struct site){0};
    } else if (!hold->doubted) {
        hold->story.owner = owner ? (struct site){owner->stack, owner->context} : (struct site){0};
        struct stale_use *use = count_stale(holds, hold, owner ? STALE_REUSED : STALE_FREED, replay);
        hold->doubted = same_block ? use : NULL;
    } else {
        same_block = false;
    }
    hold->freed = false;
    watch(hold, same_block && owner != &segment->block ? owner : NULL, segment);
}

static void check(struct holds *holds, struct hold *hold, struct blocks *blocks, struct event replay)
{
    struct segment *segment = blocks_segment_at(blocks, hold->story.address);
    bool unmapped = hold->unmapped;
    hold->queued = hold->unmapped = false;
    if (!segment) {
        count_stale(holds, hold, hold->stream_ordered ? STALE_FREED : STALE_UNMAPPED, replay);
        return;
    }
    /* Sleep modes unmap memory and map it again in the same place. NCCL has registered the old pages, though. */
    bool remapped = unmapped && segment->is_mapping && !hold->freed;
    if (remapped && hold->story.collective && holds->nccl_registers_buffers) {
        hold->story.remapped = true;
        count_stale(holds, hold, STALE_UNMAPPED, replay);
    } else if (remapped || hold->recording->group->by_cudagraph_trees || (hold->tensor && !hold->freed)) {
        watch(hold, NULL, segment);
    } else {
        check_owner(holds, hold, segment, blocks, replay);
    }
}

void holds_check(struct holds *holds, struct recording *recording, struct blocks *blocks, struct event replay)
{
    size_t kept = 0;
    FOR_EACH(hold, &recording->changed_holds) {
        if ((*hold)->node < recording->is_disabled.count && recording->is_disabled.items[(*hold)->node])
            recording->changed_holds.items[kept++] = *hold;
        else
            check(holds, *hold, blocks, replay);
    }
    recording->changed_holds.count = kept;
}
