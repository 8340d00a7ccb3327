#include "needless.h"

#include "thresholds.h"

/* What one stack holds. */
struct stack_total {
    uint64_t key, blocks, bytes_by_kind[NEEDLESS_KINDS];
    number_list passes, streams;
    uint64_t in_collections;
    bool leaks, piles_up, is_concatenated;
    UT_hash_handle hh;
};

struct entry {
    const struct item *item;
    struct stack_total *stack;
};

static bool is_plain_variable(const struct tensor_name *name)
{
    return name && name->role >= TENSOR_OF_MODULE;
}

/* cuBLAS's on Hopper and later, and on earlier cards. PyTorch takes one for each thread and stream, and keeps it. */
static bool has_size_of_workspace(const struct item *item)
{
    return !item->name && (item->size == 32 * MIB || item->size == 8320 * KIB);
}

static void count(struct stack_total *stack, const struct item *item)
{
    stack->blocks++;
    stack->in_collections += is_plain_variable(item->name) && item->name->length > 1;
    PUSH(&stack->passes, item->pass);
    if (has_size_of_workspace(item) && item->stream)
        PUSH(&stack->streams, item->stream);
}

/* A model's layers, if they are called one by one, leave activations from many passes too. But no list of the program's
 * holds those, and they are there from the first step on. */
static void judge(struct stack_total *stack, const struct inventory *inventory, const struct process *process)
{
    const struct block *request = &process->out_of_memory.request;
    const struct holder *holder = growth_find(&process->growth, stack->key, request->device),
                        *again = growth_find(&inventory->process->growth, stack->key, request->device);
    size_t workspaces = stack->streams.count;
    make_set(&stack->passes);
    make_set(&stack->streams);
    if (workspaces > 2 * stack->streams.count)
        stack->streams.count = 0;
    bool is_new = request->step > 1 && again && again->first_step + 1 >= request->step;
    stack->leaks = holder && holder_leaks(process, holder);
    stack->is_concatenated = again && again->enlargements >= BATCHES_OF_A_PILE && stack->blocks < BATCHES_OF_A_PILE;
    stack->piles_up = stack->is_concatenated || (stack->passes.count >= BATCHES_OF_A_PILE &&
                                                 (is_new || 2 * stack->in_collections >= stack->blocks));
}

static enum needless_kind kind_of(const struct entry *entry, const struct process *process, uint64_t last_walk)
{
    const struct item *item = entry->item;
    /* Once an exception has been caught, all that its frames held may be garbage too. */
    if (item->was_garbage && (process->names.exception.type || process->garbage.collections))
        return NEEDLESS_GARBAGE;
    if (frame_of(&process->symbols, item->stack)->routines & routines_that(ROLE_LOADS_CHECKPOINT) &&
        (item->name ? item->name->role == TENSOR_OTHER && item->name->walk >= last_walk : !process->names.walks))
        return NEEDLESS_CHECKPOINT;
    if (has_size_of_workspace(item) && entry->stack->streams.count >= STREAMS_WITH_WORKSPACES)
        return NEEDLESS_WORKSPACE;
    if (entry->stack->leaks)
        return NEEDLESS_LEAK;
    return entry->stack->piles_up && (!item->name || is_plain_variable(item->name)) ? NEEDLESS_RESULT : NEEDLESS_KINDS;
}

static uint64_t length_of(const struct item *item)
{
    return item->name ? item->name->length + 1 : 0;
}

static void add(struct needless_part *part, uint64_t *most, const struct entry *entry, enum needless_kind kind,
                const struct block *request)
{
    part->bytes += entry->item->size;
    part->blocks++;
    part->has_request |= entry->stack->is_concatenated && entry->item->stack == request->stack;
    if ((entry->stack->bytes_by_kind[kind] += entry->item->size) <= *most)
        return;
    *most = entry->stack->bytes_by_kind[kind];
    part->batches = entry->stack->passes.count;
    part->is_concatenated = entry->stack->is_concatenated;
    part->is_named = kind == NEEDLESS_CHECKPOINT || part->is_concatenated ||
                     2 * entry->stack->in_collections >= entry->stack->blocks;
    if (!part->example || part->example->stack != entry->item->stack ||
        length_of(entry->item) > length_of(part->example))
        part->example = entry->item;
}

struct needless needless_in(const struct inventory *inventory, const struct process *process)
{
    const struct block *request = &process->out_of_memory.request;
    const item_list *lists[] = {&inventory->tensors, &inventory->buffers};
    struct stack_total *stacks = NULL;
    VECTOR(struct entry) entries = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        FOR_EACH(item, lists[i]) {
            bool counts = item->device == request->device && !item->pool;
            PUSH(&entries, (struct entry){item, counts ? TABLE_ENSURE(stacks, item->stack) : NULL});
            if (counts)
                count(LAST(&entries).stack, item);
        }
    }
    for (struct stack_total *stack = stacks; stack; stack = stack->hh.next)
        judge(stack, inventory, process);
    struct needless needless = {0};
    uint64_t most[NEEDLESS_KINDS] = {0};
    for (enum needless_kind kind = 0; kind < NEEDLESS_KINDS; kind++)
        needless.parts[kind].is_gone = keep(entries.count + 1);
    bool has_workspace = false;
    FOR_EACH(entry, &entries) {
        enum needless_kind kind = entry->stack ? kind_of(entry, process, inventory->walks) : NEEDLESS_KINDS;
        if (kind == NEEDLESS_WORKSPACE && !has_workspace) {
            has_workspace = true;
        } else if (kind < NEEDLESS_KINDS) {
            add(&needless.parts[kind], &most[kind], entry, kind, request);
            needless.parts[kind].is_gone[entry - entries.items] = true;
        }
    }
    for (struct stack_total *stack = stacks; stack; stack = stack->hh.next) {
        RELEASE(&stack->passes);
        RELEASE(&stack->streams);
    }
    HASH_CLEAR(hh, stacks);
    RELEASE(&entries);
    return needless;
}
