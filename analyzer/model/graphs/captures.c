#include "captures.h"

/* A capture that is never ended must not make every later event dearer. */
enum { MAX_OPEN_CAPTURES = 64, MAX_FREED_KEPT = 4096 };

static void close_capture(struct captures *captures, const struct capture *capture)
{
    FOR_EACH(open, &captures->open) {
        if (*open == capture) {
            *open = LAST(&captures->open);
            captures->open.count--;
            return;
        }
    }
}

void captures_forget(struct captures *captures, uint64_t id)
{
    struct capture *capture = TABLE_FIND(captures->by_id, id);
    if (!capture)
        return;
    close_capture(captures, capture);
    HASH_DEL(captures->by_id, capture);
    RELEASE(&capture->freed);
    RELEASE(&capture->collective_buffers);
    RELEASE(&capture->forks);
    RELEASE(&capture->pool_blocks);
    free(capture);
}

void captures_begin(struct captures *captures, struct capture capture)
{
    captures_forget(captures, capture.key);
    struct capture *stored = malloc(sizeof *stored);
    if (!stored)
        fatal("out of memory");
    *stored = capture;
    TABLE_ADD(captures->by_id, stored);
    if (captures->open.count < MAX_OPEN_CAPTURES)
        PUSH(&captures->open, stored);
}

void captures_end(struct captures *captures, uint64_t id, uint64_t time, bool succeeded)
{
    struct capture *capture = TABLE_FIND(captures->by_id, id);
    if (capture && succeeded) {
        capture->duration = time - MIN(time, capture->began);
        close_capture(captures, capture);
    } else {
        captures_forget(captures, id);
    }
}

struct capture *captures_served_by(const struct captures *captures, uint64_t thread, const struct frame *stack)
{
    FOR_EACH(open, &captures->open) {
        if ((*open)->thread == thread)
            return *open;
    }
    /* A captured backward pass allocates on autograd's threads, which run none of the program's own code. */
    return captures->open.count && (stack->in_backward || !stack->own_frame) ? captures->open.items[0] : NULL;
}

NOT_INLINED void captures_note_allocation(struct captures *captures, uint64_t thread, uint64_t size, struct pool *pool)
{
    FOR_EACH(open, &captures->open) {
        if ((*open)->thread != thread)
            continue;
        size_sum_add(&(*open)->allocated, size);
        if (pool)
            pools_join(&(*open)->pool, pool);
    }
}

NOT_INLINED void captures_note_pool_block(struct captures *captures, uint64_t thread, const struct frame *stack,
                                          const struct block *block, uint64_t tensor_events)
{
    /* A hook of the program's that runs on autograd's thread works for the only capture too. */
    struct capture *capture =
        captures->open.count == 1 ? captures->open.items[0] : captures_served_by(captures, thread, stack);
    if (capture && !stack->in_cudagraph_trees)
        PUSH(&capture->pool_blocks, (struct pool_block){block->key, block->size, block->serial, .born = tensor_events,
                                                        .site = {block->stack, block->context}});
}

NOT_INLINED void captures_note_free(struct captures *captures, const struct block *block, uint32_t stack)
{
    FOR_EACH(open, &captures->open) {
        if (!block->of_graph && (*open)->freed.count < MAX_FREED_KEPT)
            PUSH(&(*open)->freed, (struct freed_block){*block, stack});
    }
}

void captures_drop_pending(struct captures *captures)
{
    captures->addresses.count = captures->operands.count = captures->origins.count = captures->children.count = 0;
}

void captures_release_pending(struct captures *captures)
{
    RELEASE(&captures->addresses);
    RELEASE(&captures->operands);
    RELEASE(&captures->origins);
    RELEASE(&captures->children);
}

static void attach(struct input *input, const struct block *block, uint32_t freed_stack)
{
    input->stack = block->stack;
    input->context = block->context;
    input->freed_stack = freed_stack;
    input->block_address = block->key;
    input->block_size = block->size;
    input->block_serial = block->of_graph ? 0 : block->serial;
}

static int by_address(const void *a, const void *b)
{
    return ORDER((*(struct input *const *)a)->address, (*(struct input *const *)b)->address);
}

typedef VECTOR(struct input *) view_list;

static void attach_all_within(const view_list *sorted, const struct block *block, uint32_t freed_stack)
{
    size_t low = 0;
    for (size_t high = sorted->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (sorted->items[middle]->address < block->key)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < sorted->count && sorted->items[low]->address - block->key < block->size; low++)
        attach(sorted->items[low], block, freed_stack);
}

/* Tensors are hashed by where they start, which keeps the frequent events cheap. Views into the middle of one are
 * found by a single sweep over all that are alive. */
static void attach_views(view_list *views, const struct capture *capture, const struct blocks *blocks)
{
    if (!views->count)
        return;
    SORT(views, by_address);
    for (const struct block *tensor = blocks->tensors; tensor; tensor = tensor->hh.next)
        if (tensor->size)
            attach_all_within(views, tensor, 0);
    for (size_t i = 0; capture && i < capture->freed.count; i++)
        attach_all_within(views, &capture->freed.items[i].block, capture->freed.items[i].stack);
}

void captures_find_blocks(const struct capture *capture, struct blocks *blocks, input_list *inputs)
{
    view_list views = {0};
    FOR_EACH(input, inputs) {
        const struct segment *segment = blocks_segment_at(blocks, input->address);
        if (!segment || segment->holding->pool || segment->holding->account == ACCOUNT_NCCL)
            continue;
        const struct block *block =
            segment_holds_tensors(segment) ? blocks_starting_at(blocks, input->address) : &segment->block;
        if (block)
            attach(input, block, 0);
        else
            PUSH(&views, input);
    }
    attach_views(&views, capture, blocks);
    RELEASE(&views);
}
