#include "graph_origins.h"

#include "containers.h"
#include "recorder.h"

#include <errno.h>
#include <stdlib.h>

struct origins {
    uint64_t capture;
    struct map stack_by_node; /* plus one */
};

static struct map by_graph;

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

void origins_set_capture(cu_handle graph, uint64_t capture)
{
    struct origins *origins = find_or_add(graph);
    if (origins)
        origins->capture = capture;
}

bool origins_add_node(cu_handle graph, cu_handle node, uint32_t stack)
{
    struct origins *origins = find_or_add(graph);
    return origins && !map_get(&origins->stack_by_node, (uintptr_t)node) &&
           map_put(&origins->stack_by_node, (uintptr_t)node, stack + 1);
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
    if (origins)
        map_clear(&origins->stack_by_node);
    free(origins);
}
