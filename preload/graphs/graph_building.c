#include "graph_building.h"

#include "graph_contents.h"
#include "graph_origins.h"
#include "lookup/driver.h"
#include "stack/stacks.h"
#include "trace/recorder.h"

#include <stdlib.h>

void on_graph_create(cu_handle graph)
{
    if (!recorder_enter())
        return;
    origins_forget(graph);
    recorder_leave();
}

static cu_handle child_of(cu_handle node)
{
    int kind = 0;
    cu_handle child = NULL;
    bool is_child = !DRIVER(cuGraphNodeGetType, node, &kind) && kind == NODE_CHILD;
    return is_child && !DRIVER(cuGraphChildGraphNodeGetGraph, node, &child) ? child : NULL;
}

/* The driver lists a copy's nodes in the order of the original's. Conditional nodes cannot be copied. */
static void copy_origins(cu_handle copy, cu_handle original, int nesting)
{
    handle_list nodes = {0}, originals = {0};
    if (!recorder_enter())
        return;
    origins_set_capture(copy, origins_capture(original));
    recorder_leave();
    bool alike = nesting < MAX_NESTING && graph_list_nodes(copy, &nodes) && graph_list_nodes(original, &originals) &&
                 nodes.count == originals.count;
    for (size_t i = 0; alike && i < nodes.count; i++) {
        cu_handle child = child_of(nodes.items[i]), original_child = child ? child_of(originals.items[i]) : NULL;
        if (!recorder_enter())
            break;
        origins_set_node(copy, nodes.items[i], origins_of_node(original, originals.items[i]));
        if (child)
            origins_add_inner(copy, nodes.items[i], child);
        recorder_leave();
        if (original_child)
            copy_origins(child, original_child, nesting + 1);
    }
    free(nodes.items);
    free(originals.items);
}

void on_graph_clone(cu_handle clone, cu_handle original)
{
    RELAXED_SCOPE;
    if (!recorder_enter())
        return;
    origins_forget(clone);
    recorder_leave();
    copy_origins(clone, original, 0);
}

static void add_node(cu_handle graph, cu_handle node, const cu_handle *inner, size_t inner_count)
{
    uint32_t stack = stack_in_brief();
    if (!recorder_enter())
        return;
    origins_set_node(graph, node, (struct node_origin){.stack = stack});
    for (size_t i = 0; i < inner_count; i++)
        origins_add_inner(graph, node, inner[i]);
    recorder_leave();
}

void on_node_added(cu_handle graph, cu_handle node)
{
    add_node(graph, node, NULL, 0);
}

/* The node holds a copy of the child, unless it was told to take the child itself. */
void on_child_added(cu_handle graph, cu_handle node, cu_handle child)
{
    RELAXED_SCOPE;
    cu_handle held = child_of(node);
    bool is_copy = held && held != child;
    add_node(graph, node, &held, is_copy);
    if (is_copy)
        copy_origins(held, child, 0);
}

void on_any_node_added(cu_handle graph, cu_handle node, const struct cu_any_node *work)
{
    if (work->kind == NODE_CHILD)
        on_child_added(graph, node, work->child);
    else if (work->kind == CU_NODE_CONDITIONAL && work->conditional.bodies)
        add_node(graph, node, work->conditional.bodies, work->conditional.body_count);
    else
        on_node_added(graph, node);
}
