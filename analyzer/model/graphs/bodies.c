#include "bodies.h"

struct use node_use_at(const struct node *node, const struct kernel *replacement, uint64_t offset)
{
    if (node->shape.kind != NODE_KERNEL)
        return (struct use){TRUST_CERTAIN, offset == OFFSET_SOURCE ? ACCESS_READ : ACCESS_WRITE};
    return replacement ? kernel_use_at(replacement, &(struct record_node){0}, offset)
                       : kernel_use_at(node->kernel, &node->shape, offset);
}

bool node_is_in_outline(const struct node *node)
{
    return node->shape.kind != NODE_MEMSET && !(node->kernel && node->kernel->chosen_by_shape);
}

const char *node_name(const struct node *node)
{
    static const char *const names[] = {"kernel", "copy", "memset", "host function", "child graph"};
    return node->kernel                           ? node->kernel->short_name
           : node->shape.kind == NODE_CONDITIONAL ? "conditional"
           : node->shape.kind < COUNT_OF(names)   ? names[node->shape.kind]
                                                  : "node";
}

static void add_node(struct body *body, struct node node)
{
    const struct record_node *shape = &node.shape;
    uint64_t identity = mix(shape->kind, node.kernel ? node.kernel->name_hash : 0);
    uint64_t sizes[] = {shape->grid_x,  shape->grid_y,  shape->grid_z, shape->block_x,
                        shape->block_y, shape->block_z, shape->bytes};
    if (node_is_in_outline(&node))
        body->outline = mix(body->outline, identity);
    body->launch_shapes = mix(body->launch_shapes, identity);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        body->launch_shapes = mix(body->launch_shapes, sizes[i]);
    body->kernel_count += shape->kind == NODE_KERNEL;
    body->unchecked_kernels += shape->kind == NODE_KERNEL && !(node.kernel && node.kernel->parameters_known);
    body->calls_host |= shape->kind == NODE_HOST;
    body->orders_itself |=
        (shape->kind >= NODE_EVENT_WAIT && shape->kind <= NODE_SEMAPHORE_WAIT) || shape->kind == NODE_MEMORY_OPERATIONS;
    if (node.kernel && shape->list_length)
        node.kernel->has_list_length = true;
    node.may_not_run = body->conditional_nodes_left;
    body->conditional_nodes_left -= node.may_not_run;
    if (shape->kind == NODE_CONDITIONAL && !node.may_not_run)
        body->conditional_nodes_left = shape->bytes;
    PUSH(&body->nodes, node);
}

static void add_scalar(struct body *body, struct record_node_scalar scalar)
{
    struct node *node = &LAST(&body->nodes);
    if (!kernel_has_number_at(node->kernel, scalar.offset))
        return;
    body->numbers = mix(mix(mix(body->numbers, body->nodes.count), scalar.offset), scalar.value);
    PUSH(&node->scalars, scalar);
}

struct kernel *kernel_of(const struct bodies *bodies, uint64_t id)
{
    return id < bodies->kernels.count ? bodies->kernels.items[id] : NULL;
}

struct kernel_census count_kernels(const struct bodies *bodies)
{
    struct kernel_census census = {0};
    FOR_EACH(kernel, &bodies->kernels) {
        census.all += *kernel != NULL;
        census.uncheckable += *kernel && !kernel_is_checkable(*kernel);
    }
    return census;
}

void bodies_read(struct bodies *bodies, const struct symbols *symbols, const struct record *record)
{
    if (record->tag == TAG_kernel && record->kernel.id <= symbols->id_limit) {
        EXTEND(&bodies->kernels, record->kernel.id + 1);
        bodies->open_kernel = bodies->kernels.items[record->kernel.id] =
            kernel_create(string_of(symbols, record->kernel.name), record->kernel.parameters_known);
    } else if (record->tag == TAG_kernel_parameter && bodies->open_kernel) {
        kernel_add_parameter(bodies->open_kernel, record->kernel_parameter.offset, record->kernel_parameter.size);
    } else if (record->tag == TAG_body && record->body.id <= symbols->id_limit) {
        EXTEND(&bodies->by_id, record->body.id + 1);
        /* Past the head of the trace, each epoch repeats the bodies that it uses. */
        bodies->open_body = body_of(bodies, record->body.id) ? NULL : keep(sizeof(struct body));
        if (bodies->open_body) {
            bodies->open_body->expected_nodes = record->body.nodes;
            bodies->by_id.items[record->body.id] = bodies->open_body;
        }
    } else if (record->tag == TAG_node && bodies->open_body) {
        add_node(bodies->open_body,
                 (struct node){.shape = record->node, .kernel = kernel_of(bodies, record->node.kernel)});
    } else if (record->tag == TAG_node_scalar && bodies->open_body && bodies->open_body->nodes.count) {
        add_scalar(bodies->open_body, record->node_scalar);
    }
}

const struct body *body_of(const struct bodies *bodies, uint64_t id)
{
    const struct body *body = id < bodies->by_id.count ? bodies->by_id.items[id] : NULL;
    return body && body->nodes.count == body->expected_nodes ? body : NULL;
}
