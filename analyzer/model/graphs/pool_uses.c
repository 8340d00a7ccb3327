#include "pool_uses.h"

#include <search.h>

/* Blocks that overlap are equal. */
static int by_place(const void *a, const void *b)
{
    const struct pool_block *left = a, *right = b;
    if (left->address < right->address)
        return -(right->address - left->address >= left->size);
    return left->address - right->address >= right->size;
}

static struct pool_block *block_at(void *const *tree, uint64_t address)
{
    struct pool_block **found = tfind(&(struct pool_block){.address = address, .size = 1}, tree, by_place);
    return found ? *found : NULL;
}

static void put_over_others(void **tree, struct pool_block *block)
{
    for (struct pool_block **found; (found = tsearch(block, tree, by_place)) && *found != block;)
        tdelete(*found, tree, by_place);
}

static void leave_alone(void *block)
{
    (void)block;
}

struct pool_block *pool_output_at(const struct pool_outputs *outputs, uint64_t address)
{
    return block_at(&outputs->tree, address);
}

struct pool_block *pool_output_of(const struct pool_outputs *outputs, const struct block *block)
{
    struct pool_block *output = block_at(&outputs->tree, block->key);
    return output && output->serial == block->serial ? output : NULL;
}

void pool_outputs_release(struct pool_outputs *outputs)
{
    tdestroy(outputs->tree, leave_alone);
    outputs->tree = NULL;
}

static void use_own_block(struct pool_block *block, const struct node_use *use)
{
    bool reads = use->access != ACCESS_WRITE, writes = use->access != ACCESS_READ;
    block->nodes += !block->nodes || block->latest_node != use->node;
    block->latest_node = use->node;
    block->is_written |= writes;
    if (block->nodes == 1) {
        block->starts_filled = use->fills && !reads;
        return;
    }
    block->is_read_next |= reads && block->nodes == 2;
    block->is_read_later |= reads;
    block->is_written_later |= writes;
}

static void use_import(struct pool_use *pool_use, struct pool_block *block, const struct node_use *use)
{
    block->is_imported = true;
    block->has_other_writer |= use->access >= ACCESS_WRITE;
    pool_use->writes_elsewhere |= use->access >= ACCESS_WRITE;
    PUSH(&pool_use->imports, (struct import){block, block->freed});
}

static int by_clock(const void *a, const void *b)
{
    const struct node_use *left = a, *right = b;
    return ORDER(left->clock, right->clock) ?: ORDER(left->node, right->node) ?: ORDER(right->access, left->access);
}

static int by_start(const void *a, const void *b)
{
    return ORDER(((const struct address_range *)a)->start, ((const struct address_range *)b)->start);
}

static int by_serial(const void *a, const void *b)
{
    return ORDER(((const struct import *)a)->block->serial, ((const struct import *)b)->block->serial);
}

static void merge_writes(struct pool_use *use)
{
    size_t kept = 0;
    SORT(&use->writes, by_start);
    FOR_EACH(range, &use->writes) {
        if (kept && range->start <= use->writes.items[kept - 1].end)
            use->writes.items[kept - 1].end = MAX(use->writes.items[kept - 1].end, range->end);
        else
            use->writes.items[kept++] = *range;
    }
    use->writes.count = kept;
}

static void merge_imports(struct pool_use *use)
{
    size_t kept = 0;
    SORT(&use->imports, by_serial);
    FOR_EACH(import, &use->imports) {
        if (kept && use->imports.items[kept - 1].block == import->block)
            continue;
        if (!use->makers.count || LAST(&use->makers) != import->block->maker)
            PUSH(&use->makers, import->block->maker);
        use->imports.items[kept++] = *import;
    }
    use->imports.count = kept;
}

static void match_uses(struct pool_use *pool_use, node_use_list *uses, pool_block_list *made,
                       const struct pool_outputs *outputs)
{
    void *own = NULL;
    size_t next = 0;
    SORT(uses, by_clock);
    FOR_EACH(use, uses) {
        while (next < made->count && made->items[next].born <= use->clock)
            put_over_others(&own, &made->items[next++]);
        struct pool_block *block = block_at(&own, use->address);
        if (block)
            use_own_block(block, use);
        else if ((block = pool_output_at(outputs, use->address)) && block->born <= use->clock &&
                 (!block->freed || block->freed > use->clock))
            use_import(pool_use, block, use);
        else
            pool_use->writes_elsewhere |= use->access >= ACCESS_WRITE;
    }
    tdestroy(own, leave_alone);
}

struct pool_use *pool_use_of(struct recording *recording, node_use_list *uses, pool_block_list *made,
                             struct pool_outputs *outputs, struct blocks *blocks)
{
    struct pool_use use = {0};
    match_uses(&use, uses, made, outputs);
    FOR_EACH(block, made) {
        if (!block->is_written)
            continue;
        PUSH(&use.writes, (struct address_range){block->address, block->address + block->size});
        const struct block *alive = blocks_tensor_at(blocks, block->address);
        if (!alive || alive->serial != block->serial)
            continue;
        block->maker = recording;
        PUSH(&use.outputs, KEEP_COPY(*block));
        put_over_others(&outputs->tree, LAST(&use.outputs));
    }
    merge_writes(&use);
    merge_imports(&use);
    return use.writes.count || use.imports.count ? KEEP_COPY(use) : NULL;
}

void pool_use_release(struct pool_use *use)
{
    if (!use)
        return;
    RELEASE(&use->writes);
    RELEASE(&use->imports);
    RELEASE(&use->outputs);
    RELEASE(&use->makers);
}

static int around(const void *wanted_pointer, const void *range_pointer)
{
    const struct address_range *wanted = wanted_pointer, *range = range_pointer;
    return wanted->end <= range->start ? -1 : wanted->start >= range->end;
}

bool pool_use_writes(const struct pool_use *use, uint64_t address, uint64_t size)
{
    return use->writes.count && bsearch(&(struct address_range){address, address + size}, use->writes.items,
                                        use->writes.count, sizeof *use->writes.items, around);
}
