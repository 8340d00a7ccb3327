#include "bodies.h"

#include "model/graphs/compare.h"
#include "support/words.h"

#include <inttypes.h>

/* After a mismatch, the nodes are matched up again if that takes skipping no more than this many. */
enum { MOST_SKIPPED = 64 };

static const struct kernel_identity *identity_of(const struct node *node)
{
    return node->kernel ? kernel_identity(node->kernel->name, node->kernel->name_hash) : NULL;
}

static uint64_t node_hash(const struct node *node)
{
    return node->kernel ? identity_of(node)->hash : node->shape.kind;
}

static const char *label_of(const struct node *node)
{
    return node->kernel ? identity_of(node)->label : node_name(node);
}

const char *name_node(const struct body *body, long at)
{
    return format("node %ld, %s", at + 1, label_of(&body->nodes.items[at]));
}

static uint64_t shape_hash(const struct record_node *shape)
{
    uint64_t hash = 0, sizes[] = {shape->grid_x,  shape->grid_y,  shape->grid_z, shape->block_x,
                                  shape->block_y, shape->block_z, shape->bytes};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        hash = mix(hash, sizes[i]);
    return hash;
}

uint64_t body_signature(const struct body *body)
{
    uint64_t signature = 1;
    FOR_EACH(node, &body->nodes) {
        bool is_tuned = node->kernel && starts_with(node->kernel->name, "triton_");
        signature = mix(mix(signature, node_hash(node)), is_tuned ? 0 : shape_hash(&node->shape));
    }
    return signature;
}

/* How many nodes of each side to skip to reach the nearest two that match. If none do, one of each. */
static struct node_pair nearest_match(const number_list hashes[SIDES], size_t a, size_t b)
{
    for (size_t skipped = 0; skipped <= MOST_SKIPPED; skipped++)
        for (size_t of_a = 0, of_b = skipped; of_a <= skipped; of_a++, of_b--)
            if (a + of_a < hashes[SIDE_A].count && b + of_b < hashes[SIDE_B].count &&
                hashes[SIDE_A].items[a + of_a] == hashes[SIDE_B].items[b + of_b])
                return (struct node_pair){{(long)of_a, (long)of_b}};
    return (struct node_pair){{a < hashes[SIDE_A].count, b < hashes[SIDE_B].count}};
}

alignment align_nodes(const struct body *const bodies[SIDES])
{
    number_list hashes[SIDES] = {0};
    FOR_EACH_SIDE(side)
    {
        FOR_EACH(node, &bodies[side]->nodes) {
            PUSH(&hashes[side], node_hash(node));
        }
    }
    alignment pairs = {0};
    for (long a = 0, b = 0; a < (long)hashes[SIDE_A].count || b < (long)hashes[SIDE_B].count;) {
        struct node_pair skip = nearest_match(hashes, a, b);
        for (long i = 0; i < skip.at[SIDE_A]; i++)
            PUSH(&pairs, (struct node_pair){{a++, NO_NODE}});
        for (long i = 0; i < skip.at[SIDE_B]; i++)
            PUSH(&pairs, (struct node_pair){{NO_NODE, b++}});
        if (!skip.at[SIDE_A] && !skip.at[SIDE_B])
            PUSH(&pairs, (struct node_pair){{a++, b++}});
    }
    RELEASE(&hashes[SIDE_A]);
    RELEASE(&hashes[SIDE_B]);
    return pairs;
}

struct comparison {
    const struct body *const *bodies;
    size_t most;
    struct difference structure, shapes, arguments;
    uint64_t only[SIDES], reshaped, other_arguments;
};

static void note_lone_node(struct comparison *comparison, enum side side, long at)
{
    comparison->only[side]++;
    if (comparison->structure.changes.count >= comparison->most)
        return;
    const char *place = format("node %ld", at + 1);
    add_change(&comparison->structure, label_of(&comparison->bodies[side]->nodes.items[at]),
               side == SIDE_A ? place : NULL, side == SIDE_B ? place : NULL);
}

static void compare_arguments(struct comparison *comparison, const struct node *a, const struct node *b, long at)
{
    const struct record_node_scalar *other = b->scalars.items, *end = other ? other + b->scalars.count : NULL;
    FOR_EACH(scalar, &a->scalars) {
        while (other != end && other->offset < scalar->offset)
            other++;
        if (other == end || other->offset != scalar->offset || other->value == scalar->value ||
            comparison->other_arguments++ >= comparison->most)
            continue;
        add_change(&comparison->arguments,
                   format("argument %d of %s", kernel_parameter_at(b->kernel, scalar->offset) + 1,
                          name_node(comparison->bodies[SIDE_B], at)),
                   format("%" PRIu64, scalar->value), format("%" PRIu64, other->value));
    }
}

static void compare_nodes(struct comparison *comparison, struct node_pair pair)
{
    const struct node *a = &comparison->bodies[SIDE_A]->nodes.items[pair.at[SIDE_A]];
    const struct node *b = &comparison->bodies[SIDE_B]->nodes.items[pair.at[SIDE_B]];
    if (shape_hash(&a->shape) != shape_hash(&b->shape) && comparison->reshaped++ < comparison->most)
        add_change(&comparison->shapes, name_node(comparison->bodies[SIDE_B], pair.at[SIDE_B]), launch_shape(&a->shape),
                   launch_shape(&b->shape));
    compare_arguments(comparison, a, b, pair.at[SIDE_B]);
}

void compare_bodies(difference_list *list, const struct body *const bodies[SIDES], size_t most)
{
    if (bodies[SIDE_A] == bodies[SIDE_B])
        return;
    struct comparison comparison = {.bodies = bodies,
                                    .most = most,
                                    .structure.topic = TOPIC_STRUCTURE,
                                    .shapes.topic = TOPIC_SHAPES,
                                    .arguments.topic = TOPIC_ARGUMENTS};
    alignment pairs = align_nodes(bodies);
    FOR_EACH(pair, &pairs) {
        enum side lone = pair->at[SIDE_A] == NO_NODE ? SIDE_B : SIDE_A;
        if (pair->at[SIDE_A] == NO_NODE || pair->at[SIDE_B] == NO_NODE)
            note_lone_node(&comparison, lone, pair->at[lone]);
        else
            compare_nodes(&comparison, *pair);
    }
    RELEASE(&pairs);
    if (comparison.only[SIDE_A] || comparison.only[SIDE_B])
        comparison.structure.headline =
            format("%s gone and %s new, of %s", counted(comparison.only[SIDE_A], "node"),
                   as_number(comparison.only[SIDE_B]), as_number(bodies[SIDE_B]->nodes.count));
    if (comparison.reshaped)
        comparison.shapes.headline = format("%s of another size", counted(comparison.reshaped, "node"));
    if (comparison.other_arguments)
        comparison.arguments.headline =
            format("%s with another value", counted(comparison.other_arguments, "argument"));
    add_difference(list, comparison.structure);
    add_difference(list, comparison.shapes);
    add_difference(list, comparison.arguments);
}

void compare_tensors(difference_list *list, struct size_sum a, struct size_sum b)
{
    if (list->count || !size_sums_differ(a, b))
        return;
    struct difference difference = {.topic = TOPIC_SHAPES, .headline = "the same launches, on tensors of other sizes"};
    add_change(&difference, "allocated during the capture", format("%s B", as_number(a.small_bytes + a.large_bytes)),
               format("%s B", as_number(b.small_bytes + b.large_bytes)));
    add_difference(list, difference);
}
