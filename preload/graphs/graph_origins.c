#include "graph_origins.h"

#include "base/containers.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdlib.h>

struct origins {
    uint64_t capture;
    cu_handle outer;
    struct map call_by_node; /* the clock, over the stack plus one */
    struct map operands_by_node;
    /* A node leads to its first inner graph, and each of those to the next. */
    struct map first_inner, next_inner;
};

static struct map by_graph;
static struct map graphs_by_capture; /* their number; clones share a capture */

static struct origins *find(cu_handle graph)
{
    return (struct origins *)map_get(&by_graph, (uintptr_t)graph);
}

static struct origins *find_or_add(cu_handle graph)
{
    struct origins *origins = find(graph);
    if (origins)
        return origins;
    origins = calloc(1, sizeof *origins);
    if (!origins)
        recorder_give_up(ENOMEM);
    else if (map_put(&by_graph, (uintptr_t)graph, (uintptr_t)origins))
        return origins;
    free(origins);
    return NULL;
}

static void let_go_of(uint64_t capture)
{
    uint64_t graphs = capture ? map_take(&graphs_by_capture, capture) : 0;
    if (graphs > 1)
        map_put(&graphs_by_capture, capture, graphs - 1);
    else if (graphs)
        EMIT(graph_destroy, .capture = capture);
}

void origins_set_capture(cu_handle graph, uint64_t capture)
{
    struct origins *origins = capture ? find_or_add(graph) : NULL;
    if (!origins)
        return;
    map_put(&graphs_by_capture, capture, map_get(&graphs_by_capture, capture) + 1);
    let_go_of(origins->capture);
    origins->capture = capture;
}

static bool put_node(struct origins *origins, cu_handle node, struct node_origin origin)
{
    free((void *)map_take(&origins->operands_by_node, (uintptr_t)node));
    struct operands *operands = origin.operands ? operands_copy(origin.operands) : NULL;
    if (operands && !map_put(&origins->operands_by_node, (uintptr_t)node, (uintptr_t)operands))
        free(operands);
    return map_put(&origins->call_by_node, (uintptr_t)node, (uint64_t)origin.clock << 32 | (origin.stack + 1));
}

bool origins_add_node(cu_handle graph, cu_handle node, struct node_origin origin)
{
    struct origins *origins = find_or_add(graph);
    return origins && !map_get(&origins->call_by_node, (uintptr_t)node) && put_node(origins, node, origin);
}

cu_handle origins_next_inner(cu_handle graph, cu_handle node, cu_handle previous)
{
    const struct origins *origins = find(graph);
    if (!origins)
        return NULL;
    return (cu_handle)map_get(previous ? &origins->next_inner : &origins->first_inner, (uintptr_t)(previous ?: node));
}

/* An inner graph whose node was destroyed may have left its handle to a graph that is not ours. */
static void forget_inner(cu_handle graph, uint64_t inner)
{
    const struct origins *origins = find((cu_handle)inner);
    if (origins && origins->outer == graph)
        origins_forget((cu_handle)inner);
}

void origins_set_node(cu_handle graph, cu_handle node, struct node_origin origin)
{
    struct origins *origins = find_or_add(graph);
    if (!origins)
        return;
    put_node(origins, node, origin);
    map_take(&origins->first_inner, (uintptr_t)node);
}

void origins_add_inner(cu_handle graph, cu_handle node, cu_handle inner)
{
    origins_forget(inner);
    struct origins *outer = find_or_add(graph), *added = find_or_add(inner);
    if (!outer || !added)
        return;
    added->outer = graph;
    map_take(&outer->next_inner, (uintptr_t)inner);
    cu_handle last = NULL;
    for (cu_handle next; (next = origins_next_inner(graph, node, last));)
        last = next;
    map_put(last ? &outer->next_inner : &outer->first_inner, (uintptr_t)(last ?: node), (uintptr_t)inner);
}

uint64_t origins_capture(cu_handle graph)
{
    const struct origins *origins = find(graph);
    return origins ? origins->capture : 0;
}

struct node_origin origins_of_node(cu_handle graph, cu_handle node)
{
    const struct origins *origins = find(graph);
    uint64_t found = origins ? map_get(&origins->call_by_node, (uintptr_t)node) : 0;
    if (!found)
        return (struct node_origin){0};
    return (struct node_origin){(uint32_t)found - 1, found >> 32,
                                (const struct operands *)map_get(&origins->operands_by_node, (uintptr_t)node)};
}

void origins_forget(cu_handle graph)
{
    struct origins *origins = (struct origins *)map_take(&by_graph, (uintptr_t)graph);
    if (!origins)
        return;
    FOR_EACH(slot, &origins->first_inner) {
        forget_inner(graph, slot->value);
    }
    FOR_EACH(slot, &origins->next_inner) {
        forget_inner(graph, slot->value);
    }
    let_go_of(origins->capture);
    FOR_EACH(slot, &origins->operands_by_node) {
        free((void *)slot->value);
    }
    map_clear(&origins->operands_by_node);
    map_clear(&origins->call_by_node);
    map_clear(&origins->first_inner);
    map_clear(&origins->next_inner);
    free(origins);
}
