#include "free_blocks.h"

#include "thresholds.h"

const struct free_reason_name free_reasons[FREE_REASON_COUNT] = {
#define REASON_NAME(id, key, name) {key, name},
    FREE_REASONS(REASON_NAME)};

void visit_gaps(const struct inventory *inventory, const struct torch_segment *segment, const bool *is_gone,
                gap_visitor *visit, void *state)
{
    uint64_t at = segment->item.address, end = at + segment->item.size;
    for (size_t i = segment->first_tensor; i < segment->first_tensor + segment->tensor_count; i++) {
        const struct item *tensor = &inventory->tensors.items[i];
        if (is_gone && is_gone[i])
            continue;
        if (tensor->address > at)
            visit(segment, tensor->address - at, state);
        at = MAX(at, tensor->address + tensor->size);
    }
    if (end > at)
        visit(segment, end - at, state);
}

/* Segments of the usual sizes are made to be shared by small tensors. */
const struct item *tensor_that_pins(const struct inventory *inventory, const struct torch_segment *segment)
{
    const struct item *largest = NULL;
    if (segment->expandable || segment->item.pool || segment->item.size <= SHARED_SEGMENT_SIZE ||
        segment->live_bytes > segment->item.size / 100 * PINNING_PERCENT)
        return NULL;
    for (size_t i = segment->first_tensor; i < segment->first_tensor + segment->tensor_count; i++)
        largest = largest && largest->size >= inventory->tensors.items[i].size ? largest : &inventory->tensors.items[i];
    return largest;
}

static bool is_of_other_stream(const struct torch_segment *segment, const struct out_of_memory *failure)
{
    return failure && failure->stream && segment->stream && segment->stream != failure->stream;
}

static bool is_in_own_pool(const struct torch_segment *segment, const struct out_of_memory *failure)
{
    return failure && failure->pool && segment->item.pool &&
           pool_root((struct pool *)segment->item.pool) == pool_root(failure->pool);
}

bool may_serve(const struct torch_segment *segment, const struct out_of_memory *failure)
{
    bool is_small = segment->piece_size == SMALLEST_TORCH_SEGMENT;
    return failure->by_torch && !is_of_other_stream(segment, failure) &&
           is_small == (failure->request.size <= LARGEST_SMALL_BLOCK) &&
           (segment->item.pool ? is_in_own_pool(segment, failure) : !failure->for_graph);
}

struct sorting {
    struct free_blocks found;
    enum free_reason reason;
};

static void count_piece(struct free_part *part, const struct torch_segment *segment, uint64_t size)
{
    part->bytes += size;
    part->pieces++;
    if (size > part->largest_piece) {
        part->largest_piece = size;
        part->segment = segment;
    }
}

/* An expandable segment gives back each page that is empty. */
static void count_gap(const struct torch_segment *segment, uint64_t size, void *state)
{
    struct sorting *sorting = state;
    bool has_empty_pages = segment->expandable && !segment->item.pool && size >= 2 * segment->piece_size;
    count_piece(&sorting->found.parts[has_empty_pages ? FREE_IN_EMPTY_SEGMENT : sorting->reason], segment, size);
}

static enum free_reason reason_for(const struct inventory *inventory, const struct torch_segment *segment,
                                   const struct out_of_memory *failure)
{
    if (segment->item.pool && !is_in_own_pool(segment, failure))
        return FREE_IN_IDLE_POOL;
    if (!segment->item.pool && !segment->tensor_count)
        return FREE_IN_EMPTY_SEGMENT;
    if (tensor_that_pins(inventory, segment))
        return FREE_PINNED_DOWN;
    if (is_of_other_stream(segment, failure))
        return FREE_OF_OTHER_STREAM;
    return segment->item.pool && pool_root(failure->pool)->passed_over_bytes ? FREE_HELD_BACK : FREE_SCATTERED;
}

struct free_blocks free_blocks_in(const struct inventory *inventory, uint64_t device,
                                  const struct out_of_memory *failure)
{
    struct sorting sorting = {0};
    FOR_EACH(segment, &inventory->segments) {
        if (segment->item.device != device)
            continue;
        sorting.reason = reason_for(inventory, segment, failure);
        visit_gaps(inventory, segment, NULL, count_gap, &sorting);
    }
    return sorting.found;
}
