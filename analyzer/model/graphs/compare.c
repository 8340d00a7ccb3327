#include "compare.h"

#include "support/words.h"

#include <inttypes.h>

/* Enough to reach the same layer of the step before, in a model that is recorded layer by layer. */
enum { RECORDINGS_COMPARED = 256 };

struct distance {
    enum relation relation;
    uint64_t differing_inputs;
};

static uint64_t slot_of(const struct input *input)
{
    return (uint64_t)input->node << 32 | input->offset;
}

/* Walks the earlier recording's inputs alongside, and returns the one in the same argument if it differs. */
static const struct input *differing_counterpart(const struct input *input, const struct recording *earlier, size_t *at)
{
    while (*at < earlier->inputs.count && slot_of(&earlier->inputs.items[*at]) < slot_of(input))
        ++*at;
    const struct input *old = *at < earlier->inputs.count ? &earlier->inputs.items[*at] : NULL;
    return old && slot_of(old) == slot_of(input) && old->address != input->address ? old : NULL;
}

static bool has_moved(const struct input *input, const struct input *old, const struct recording *earlier)
{
    return input->block_serial > earlier->newest_block || input->block_serial == old->block_serial;
}

static bool sizes_differ(uint64_t a, uint64_t b)
{
    return a != b && (MIN(a, b) <= ALLOCATOR_SLACK || MAX(a, b) - MIN(a, b) > ALLOCATOR_SLACK);
}

static struct distance compare_inputs(const struct recording *recording, const struct recording *earlier)
{
    struct distance distance = {RELATION_IDENTICAL, 0};
    size_t at = 0;
    FOR_EACH(input, &recording->inputs) {
        const struct input *old = differing_counterpart(input, earlier, &at);
        if (!old)
            continue;
        if (sizes_differ(input->block_size, old->block_size) && input->address == input->block_address &&
            old->address == old->block_address && has_moved(input, old, earlier))
            return (struct distance){RELATION_SHAPE, 0};
        distance.differing_inputs++;
        if (distance.relation != RELATION_MOVED_INPUT)
            distance.relation = has_moved(input, old, earlier) ? RELATION_MOVED_INPUT : RELATION_OTHER_INPUT;
    }
    return distance;
}

static struct distance distance_between(const struct recording *recording, const struct recording *earlier)
{
    const struct body *body = recording->body, *other = earlier->body;
    if (!body || !other || recording->in_dropped_part || earlier->in_dropped_part)
        return (struct distance){RELATION_UNREADABLE, 0};
    if (body->outline != other->outline)
        return (struct distance){RELATION_STRUCTURE, 0};
    if (body->launch_shapes != other->launch_shapes || size_sums_differ(recording->allocated, earlier->allocated))
        return (struct distance){RELATION_SHAPE, 0};
    if (body->numbers != other->numbers)
        return (struct distance){RELATION_SCALAR, 0};
    struct distance distance = compare_inputs(recording, earlier);
    if (distance.relation == RELATION_IDENTICAL && recording->allocated.large_bytes != earlier->allocated.large_bytes)
        distance.relation = RELATION_SHAPE;
    if (distance.relation == RELATION_IDENTICAL && body->unchecked_kernels)
        distance.relation = RELATION_UNREADABLE;
    return distance;
}

static bool is_closer(struct distance a, struct distance b)
{
    return a.differing_inputs && b.differing_inputs ? a.differing_inputs < b.differing_inputs : a.relation < b.relation;
}

static void list_moved_inputs(struct recording *recording, struct blocks *blocks)
{
    const struct recording *earlier = recording->compared_with;
    size_t at = 0;
    FOR_EACH(input, &recording->inputs) {
        const struct input *old = differing_counterpart(input, earlier, &at);
        if (!old || (recording->relation == RELATION_MOVED_INPUT && !has_moved(input, old, earlier)))
            continue;
        const struct block *there_now = blocks_starting_at(blocks, old->block_address);
        struct moved_input moved = {input->stack,
                                    input->block_size,
                                    !there_now || there_now->serial != old->block_serial,
                                    input->block_serial == old->block_serial,
                                    input->trust == TRUST_CERTAIN,
                                    input->block_address,
                                    input->block_serial,
                                    NULL};
        blocks_segment_at(blocks, input->address)->held_moved_input = true;
        bool listed = false;
        FOR_EACH(known, &recording->moved) {
            bool same = known->stack == moved.stack && known->size == moved.size;
            known->certain |= same && moved.certain;
            listed |= same;
        }
        if (!listed)
            PUSH(&recording->moved, moved);
    }
}

void compare_with_earlier(struct recording *recording, struct blocks *blocks)
{
    const struct group *group = recording->group;
    size_t end = group->recordings.count - 1, start = end - MIN(end, RECORDINGS_COMPARED);
    struct distance best = {RELATION_FIRST, 0};
    for (size_t i = end; i-- > start && best.relation != RELATION_IDENTICAL;) {
        struct distance distance = distance_between(recording, group->recordings.items[i]);
        if (is_closer(distance, best)) {
            best = distance;
            recording->compared_with = group->recordings.items[i];
        }
    }
    recording->relation = best.relation;
    recording->differing_inputs = best.differing_inputs;
    if (best.differing_inputs)
        list_moved_inputs(recording, blocks);
    if (end >= RECORDINGS_COMPARED)
        RELEASE(&group->recordings.items[start]->inputs);
}

static const char *dimensions(uint64_t x, uint64_t y, uint64_t z)
{
    return z != 1   ? format("%" PRIu64 "x%" PRIu64 "x%" PRIu64, x, y, z)
           : y != 1 ? format("%" PRIu64 "x%" PRIu64, x, y)
                    : format("%" PRIu64, x);
}

const char *launch_shape(const struct record_node *node)
{
    if (node->kind != NODE_KERNEL)
        return format("%s B", as_number(node->bytes));
    return format("<<<%s, %s%s>>>", dimensions(node->grid_x, node->grid_y, node->grid_z),
                  dimensions(node->block_x, node->block_y, node->block_z),
                  node->bytes ? format(", %" PRIu64, node->bytes) : "");
}

static const char *describe_shape(const struct recording *recording, const struct recording *earlier)
{
    const char *other_kernel = NULL;
    for (size_t i = 0; i < MIN(recording->body->nodes.count, earlier->body->nodes.count) && !other_kernel; i++) {
        const struct node *node = &recording->body->nodes.items[i], *old = &earlier->body->nodes.items[i];
        if (node->kernel != old->kernel || node->shape.kind != old->shape.kind)
            other_kernel = format("%s stands where %s stood", node_name(node), node_name(old));
        else if (memcmp(&node->shape, &old->shape, sizeof node->shape) != 0)
            return format("%s has %s, not %s", node_name(node), launch_shape(&node->shape), launch_shape(&old->shape));
    }
    uint64_t now = recording->allocated.small_bytes + recording->allocated.large_bytes;
    uint64_t before = earlier->allocated.small_bytes + earlier->allocated.large_bytes;
    if (now != before)
        return format("its tensors take %s B, not %s B", as_number(now), as_number(before));
    return other_kernel ? other_kernel : "an input has another size";
}

static const char *describe_scalar(const struct body *body, const struct body *earlier)
{
    for (size_t i = 0; i < MIN(body->nodes.count, earlier->nodes.count); i++) {
        const struct node *node = &body->nodes.items[i], *old = &earlier->nodes.items[i];
        for (size_t k = 0; k < MIN(node->scalars.count, old->scalars.count); k++) {
            const struct record_node_scalar *scalar = &node->scalars.items[k];
            if (scalar->value != old->scalars.items[k].value)
                return format("argument %d of %s was %" PRIu64 " and is %" PRIu64,
                              kernel_parameter_at(node->kernel, scalar->offset) + 1, node_name(node),
                              old->scalars.items[k].value, scalar->value);
        }
    }
    return "an argument is no longer an address";
}

static const struct node *next_in_outline(const struct body *body, size_t *at)
{
    while (*at < body->nodes.count && !node_is_in_outline(&body->nodes.items[*at]))
        ++*at;
    return *at < body->nodes.count ? &body->nodes.items[(*at)++] : NULL;
}

static const char *describe_structure(const struct body *body, const struct body *earlier)
{
    size_t at = 0, old_at = 0;
    const struct node *node, *old;
    do {
        node = next_in_outline(body, &at);
        old = next_in_outline(earlier, &old_at);
    } while (node && old && node->kernel == old->kernel && node->shape.kind == old->shape.kind);
    const char *change = node && old ? format("%s stands where %s stood", node_name(node), node_name(old))
                         : node      ? format("%s is added", node_name(node))
                                     : format("%s is gone", old ? node_name(old) : "a node");
    if (body->nodes.count == earlier->nodes.count)
        return change;
    return format("%s, not %zu; %s", counted(body->nodes.count, "node"), earlier->nodes.count, change);
}

const char *describe_difference(const struct recording *recording)
{
    const struct recording *earlier = recording->compared_with;
    switch (recording->relation) {
    case RELATION_IDENTICAL:
        return recording->group->by_cudagraph_trees ? "same kernels, shapes and inputs" : "identical";
    case RELATION_MOVED_INPUT:
        return format("%s moved", counted(recording->differing_inputs, "input address"));
    case RELATION_OTHER_INPUT:
        return format("same kernels on other buffers (%s)", counted(recording->differing_inputs, "address"));
    case RELATION_SCALAR:
        return describe_scalar(recording->body, earlier->body);
    case RELATION_SHAPE:
        return describe_shape(recording, earlier);
    case RELATION_STRUCTURE:
        return describe_structure(recording->body, earlier->body);
    case RELATION_UNREADABLE:
        return "its contents could not all be read";
    case RELATION_FIRST:
        break;
    }
    return recording_is_empty(recording) ? "empty" : "first of its group";
}
