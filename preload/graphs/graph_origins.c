#include "graph_origins.h"

#include "base/containers.h"
#include "trace/recorder.h"
#include "trace/writer.h"

#include <errno.h>
#include <stdlib.h>

struct origins {
    uint64_t capture;
    cu_handle outer;
    struct map stack_by_node; /* plus one */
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

bool origins_add_node(cu_handle graph, cu_handle node, uint32_t stack)
{
    struct origins *origins = find_or_add(graph);
    return origins && !map_get(&origins->stack_by_node, (uintptr_t)node) &&
           map_put(&origins->stack_by_node, (uintptr_t)node, stack + 1);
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

void origins_set_node(cu_handle graph, cu_handle node, uint32_t stack)
{
    struct origins *origins = find_or_add(graph);
    if (!origins)
        return;
    map_put(&origins->stack_by_node, (uintptr_t)node, stack + 1);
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

uint32_t origins_stack(cu_handle graph, cu_handle node)
{
    const struct origins *origins = find(graph);
    uint64_t found = origins ? map_get(&origins->stack_by_node, (uintptr_t)node) : 0;
    return found ? found - 1 : 0;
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
    map_clear(&origins->stack_by_node);
    map_clear(&origins->first_inner);
    map_clear(&origins->next_inner);
    free(origins);
}
