/* The free memory in PyTorch's segments at one moment, and why it is of no use to a request. */
#pragma once

#include "model/job/process.h"

#define FREE_REASONS(REASON) \
    REASON(IN_IDLE_POOL, "graph_pool", "idle in graph pools") \
    REASON(HELD_BACK, "record_stream", "held back by record_stream") \
    REASON(IN_EMPTY_SEGMENT, "empty_segment", "in empty segments") \
    REASON(PINNED_DOWN, "pinned_segment", "in segments that small tensors pin down") \
    REASON(OF_OTHER_STREAM, "other_stream", "cached for other streams") \
    REASON(SCATTERED, "scattered", "between live tensors")

enum free_reason {
#define REASON_ID(id, key, name) FREE_##id,
    FREE_REASONS(REASON_ID) FREE_REASON_COUNT
};

extern const struct free_reason_name {
    const char *key, *name;
} free_reasons[FREE_REASON_COUNT];

struct free_part {
    uint64_t bytes, pieces, largest_piece;
    const struct torch_segment *segment; /* the one with that piece */
};

struct free_blocks {
    struct free_part parts[FREE_REASON_COUNT];
};

/* `failure` is the inventory's own process's, or NULL at any other moment. */
struct free_blocks free_blocks_in(const struct inventory *inventory, uint64_t device,
                                  const struct out_of_memory *failure);
/* The free stretches of a segment, in order, if the tensors that `is_gone` marks were free too. That may be NULL. */
typedef void gap_visitor(const struct torch_segment *segment, uint64_t size, void *state);
void visit_gaps(const struct inventory *inventory, const struct torch_segment *segment, const bool *is_gone,
                gap_visitor *visit, void *state);
/* The largest tensor of a segment that is nearly empty; or NULL. */
const struct item *tensor_that_pins(const struct inventory *inventory, const struct torch_segment *segment);
/* Whether the allocator looks in this segment for the request. */
bool may_serve(const struct torch_segment *segment, const struct out_of_memory *failure);
