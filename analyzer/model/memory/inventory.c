#include "inventory.h"

#include <search.h>

static int by_address(const void *a, const void *b)
{
    return ORDER(((const struct item *)a)->address, ((const struct item *)b)->address);
}

static struct item item_of(const struct block *block, enum part part, struct pool *pool)
{
    return (struct item){block->key,
                         block->size,
                         block->device,
                         block->step,
                         block->stack,
                         block->context,
                         pool ? PART_GRAPH_POOLS : part,
                         .pool = pool ? pool_root(pool) : NULL,
                         block->range,
                         block->serial,
                         block->name,
                         .pass = block->pass};
}

static enum part part_of(enum account account)
{
    return account == ACCOUNT_NCCL          ? PART_NCCL
           : account == ACCOUNT_GRAPH_NODES ? PART_GRAPH_POOLS
           : account == ACCOUNT_TENSORS     ? PART_TENSORS
                                            : PART_LIBRARY + (account - ACCOUNT_LIBRARY);
}

static void add_torch_segment(struct inventory *inventory, const struct segment *segment)
{
    struct torch_segment added = {item_of(&segment->block, PART_CACHED, segment->holding->pool),
                                  .expandable = segment->holding->kind == MEMORY_PHYSICAL,
                                  .piece_size = segment->block.size, .stream = segment->holding->stream,
                                  .last_free = segment->last_free};
    struct torch_segment *last = inventory->segments.count ? &LAST(&inventory->segments) : NULL;
    if (last && last->expandable && added.expandable && last->piece_size == added.piece_size &&
        last->item.address + last->item.size == added.item.address && last->item.pool == added.item.pool) {
        last->item.size += added.item.size;
        last->stream = last->stream ?: added.stream;
        last->last_free = added.last_free.size > last->last_free.size ? added.last_free : last->last_free;
    } else {
        PUSH(&inventory->segments, added);
    }
}

/* twalk passes no argument of ours, and glibc 2.28 has no twalk_r. */
static __thread struct inventory *being_taken;

static void visit_segment(const void *node, VISIT visit, int depth)
{
    (void)depth;
    struct inventory *inventory = being_taken;
    const struct segment *segment = *(struct segment *const *)node;
    if (visit != postorder && visit != leaf)
        return;
    if (segment->holding->account == ACCOUNT_TORCH_SEGMENTS)
        add_torch_segment(inventory, segment);
    else if (segment->holding->account <= LAST_ACCOUNT_IN_USE && segment->holding->first_segment == segment)
        PUSH(&inventory->buffers, item_of(&segment->block, part_of(segment->holding->account), NULL));
}

static void place_tensors(struct inventory *inventory)
{
    size_t at = 0;
    FOR_EACH(segment, &inventory->segments) {
        while (at < inventory->tensors.count && inventory->tensors.items[at].address < segment->item.address)
            at++;
        segment->first_tensor = at;
        for (; at < inventory->tensors.count &&
               inventory->tensors.items[at].address - segment->item.address < segment->item.size;
             at++) {
            segment->live_bytes = MIN(segment->live_bytes + inventory->tensors.items[at].size, segment->item.size);
            inventory->tensors.items[at].stream = segment->stream;
            inventory->tensors.items[at].pool = segment->item.pool;
            inventory->tensors.items[at].part = segment->item.pool ? PART_GRAPH_POOLS : PART_TENSORS;
        }
        segment->tensor_count = at - segment->first_tensor;
    }
}

void inventory_take(struct inventory *inventory, const struct blocks *blocks, const struct ledger *ledger)
{
    inventory->taken = true;
    FOR_EACH_DEVICE(device, ledger) {
        inventory->usage[device->index] = ledger_usage(ledger, device);
    }
    for (const struct block *tensor = blocks->tensors; tensor; tensor = tensor->hh.next)
        if (tensor->size)
            PUSH(&inventory->tensors, item_of(tensor, PART_TENSORS, NULL));
    SORT(&inventory->tensors, by_address);
    being_taken = inventory;
    twalk(blocks->segment_tree, visit_segment);
    place_tensors(inventory);
}

static struct item *item_for(struct inventory *inventory, const struct block *block)
{
    item_list *lists[] = {&inventory->tensors, &inventory->buffers};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        struct item *item = lists[i]->count ? bsearch(&(struct item){.address = block->key}, lists[i]->items,
                                                      lists[i]->count, sizeof *item, by_address)
                                            : NULL;
        if (item && item->serial == block->serial)
            return item;
    }
    return NULL;
}

void inventory_name_late(struct inventory *inventory, const struct block *block)
{
    struct item *item = item_for(inventory, block);
    if (item && (!item->name || item->name->walk == block->name->walk ||
                 (item->name->walk <= inventory->walks && block->name->role <= item->name->role)))
        item->name = block->name;
}

void inventory_note_garbage(struct inventory *inventory, const struct block *block)
{
    struct item *item = item_for(inventory, block);
    if (item)
        item->was_garbage = true;
}

struct site_entry {
    uint64_t key;
    struct site_total total;
    uint64_t named_bytes;
    UT_hash_handle hh;
};

static void count_item(struct site_entry **table, struct site_entry **by_path, const struct symbols *symbols,
                       const struct item *item)
{
    uint32_t own = frame_below_user(symbols, (struct site){item->stack, item->context}) ?: frame_of(symbols, item->stack)->own_frame ?: frame_of(symbols, item->context)->own_frame;
    const struct frame *frame = frame_of(symbols, own ? own : item->stack);
    uint64_t key = mix(mix(mix(hash_string(frame->file), frame->line), item->part), (uintptr_t)item->range);
    struct site_entry *entry = TABLE_ENSURE(*table, key);
    struct site_total *total = &entry->total;
    if (!total->blocks++)
        *total = (struct site_total){*item, .blocks = 1, .first_step = item->step};
    total->bytes += item->size;
    total->first_step = MIN(total->first_step, item->step);
    total->last_step = MAX(total->last_step, item->step);
    struct site_entry *path = item->name ? TABLE_ENSURE(*by_path, mix(key, (uintptr_t)item->name->path)) : NULL;
    if (path && (path->named_bytes += item->size) > entry->named_bytes) {
        entry->named_bytes = path->named_bytes;
        total->name = item->name;
    }
}

static int by_bytes(const void *a, const void *b)
{
    const struct site_total *left = a, *right = b;
    return ORDER(right->bytes, left->bytes) ?: ORDER(left->example.stack, right->example.stack);
}

site_list inventory_sites(const struct inventory *inventory, uint64_t device)
{
    struct site_entry *table = NULL, *by_path = NULL;
    const item_list *lists[] = {&inventory->tensors, &inventory->buffers};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH(item, lists[i]) {
            if (item->device == device)
                count_item(&table, &by_path, inventory->symbols, item);
        }
    }
    site_list sites = {0};
    for (const struct site_entry *entry = table; entry; entry = entry->hh.next) {
        PUSH(&sites, entry->total);
        if (2 * entry->named_bytes < entry->total.bytes)
            LAST(&sites).name = NULL;
    }
    HASH_CLEAR(hh, by_path);
    HASH_CLEAR(hh, table);
    SORT(&sites, by_bytes);
    return sites;
}

static void count_gap(struct free_space *space, uint64_t from, uint64_t to)
{
    if (to <= from)
        return;
    space->bytes += to - from;
    space->blocks++;
    space->largest = MAX(space->largest, to - from);
}

struct free_space inventory_free_space(const struct inventory *inventory, uint64_t device)
{
    struct free_space space = {0};
    FOR_EACH(segment, &inventory->segments) {
        if (segment->item.device != device || segment->item.pool)
            continue;
        uint64_t at = segment->item.address;
        for (size_t i = 0; i < segment->tensor_count; i++) {
            const struct item *tensor = &inventory->tensors.items[segment->first_tensor + i];
            count_gap(&space, at, tensor->address);
            at = tensor->address + tensor->size;
        }
        count_gap(&space, at, segment->item.address + segment->item.size);
        space.in_empty_segments += segment->tensor_count ? 0 : segment->item.size;
    }
    return space;
}
