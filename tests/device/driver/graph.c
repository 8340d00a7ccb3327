/* The structure of graphs: members and edges. */
#include "stream.h"

void nodes_add(NodeList *list, const CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t at = 0;
        while (at < list->count && list->nodes[at] != nodes[i])
            at++;
        if (at == list->count)
            APPEND(list->nodes, list->count, nodes[i]);
    }
}

void nodes_clear(NodeList *list)
{
    free(list->nodes);
    *list = (NodeList){0};
}

CUgraph graph_new(void)
{
    return handle_new(HANDLE_GRAPH, sizeof(struct CUgraph_st));
}

void graph_insert(CUgraph graph, CUgraphNode node, const CUgraphNode *after, size_t count)
{
    node->graph = graph;
    node->index = graph->members.count;
    nodes_add(&node->after, after, count);
    APPEND(graph->members.nodes, graph->members.count, node);
}

CUgraph graph_clone(CUgraph graph)
{
    CUgraph clone = graph_new();
    for (size_t i = 0; i < graph->members.count; i++)
        graph_insert(clone, node_clone(graph->members.nodes[i]), NULL, 0);
    for (size_t i = 0; i < clone->members.count; i++) {
        const NodeList *after = &graph->members.nodes[i]->after;
        for (size_t k = 0; k < after->count; k++)
            nodes_add(&clone->members.nodes[i]->after, &clone->members.nodes[after->nodes[k]->index], 1);
    }
    graph_share_objects(clone, graph);
    return clone;
}

void graph_free(CUgraph graph)
{
    for (size_t i = 0; i < graph->members.count; i++)
        node_free(graph->members.nodes[i]);
    nodes_clear(&graph->members);
    graph_share_objects(graph, NULL);
    handle_free(graph);
}

CUresult graph_check_members(CUgraph graph, const CUgraphNode *nodes, size_t count)
{
    EXPECT(handle_is(graph, HANDLE_GRAPH) && (nodes || !count), INVALID_VALUE);
    for (size_t i = 0; i < count; i++)
        EXPECT(handle_is(nodes[i], HANDLE_NODE) && nodes[i]->graph == graph, INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUgraphNode graph_find_clone(CUgraph clone, CUgraphNode original)
{
    if (!handle_is(original, HANDLE_NODE) || original->index >= clone->members.count)
        return NULL;
    CUgraphNode node = clone->members.nodes[original->index];
    return node->original_id == original->id ? node : NULL;
}

bool *graph_ancestry(CUgraph graph, const NodeList *ends)
{
    bool *reached = zeroed(graph->members.count);
    NodeList pending = {0};
    nodes_add(&pending, ends->nodes, ends->count);
    while (pending.count) {
        CUgraphNode node = pending.nodes[--pending.count];
        for (size_t i = 0; !reached[node->index] && i < node->after.count; i++)
            APPEND(pending.nodes, pending.count, node->after.nodes[i]);
        reached[node->index] = true;
    }
    nodes_clear(&pending);
    return reached;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    LOCKED();
    TRY(driver_ready());
    EXPECT(graph && flags == 0, INVALID_VALUE);
    *graph = graph_new();
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph)
{
    LOCKED();
    EXPECT(clone && handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    EXPECT(!graph_has_conditional(graph), NOT_SUPPORTED);
    *clone = graph_clone(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    LOCKED();
    EXPECT(handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    EXPECT(!capture_owns(graph), ILLEGAL_STATE);
    graph_free(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeFindInClone(CUgraphNode *node, CUgraphNode original, CUgraph clone)
{
    LOCKED();
    EXPECT(handle_is(clone, HANDLE_GRAPH), INVALID_VALUE);
    *node = graph_find_clone(clone, original);
    EXPECT(*node, INVALID_VALUE);
    return CUDA_SUCCESS;
}

/* The protocol of every call that lists nodes: no array asks for the count, and spare places are set to NULL. */
static CUresult give_list(const NodeList *list, CUgraphNode *nodes, CUgraphEdgeData *edges, size_t *count)
{
    EXPECT(count && (!nodes || *count), INVALID_VALUE);
    for (size_t i = 0; nodes && i < *count; i++) {
        nodes[i] = i < list->count ? list->nodes[i] : NULL;
        if (edges)
            edges[i] = (CUgraphEdgeData){0};
    }
    if (!nodes || *count > list->count)
        *count = list->count;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    LOCKED();
    EXPECT(handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    return give_list(&graph->members, nodes, NULL, count);
}

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    NodeList roots = {0};
    LOCKED();
    EXPECT(handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    for (size_t i = 0; i < graph->members.count; i++)
        if (!graph->members.nodes[i]->after.count)
            APPEND(roots.nodes, roots.count, graph->members.nodes[i]);
    CUresult result = give_list(&roots, nodes, NULL, count);
    nodes_clear(&roots);
    return result;
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *edges, size_t *count)
{
    NodeList sources = {0}, targets = {0};
    LOCKED();
    EXPECT(handle_is(graph, HANDLE_GRAPH) && count && !from == !to, INVALID_VALUE);
    for (size_t i = 0; i < graph->members.count; i++) {
        CUgraphNode node = graph->members.nodes[i];
        for (size_t k = 0; k < node->after.count; k++) {
            APPEND(sources.nodes, sources.count, node->after.nodes[k]);
            APPEND(targets.nodes, targets.count, node);
        }
    }
    give_list(&sources, from, NULL, &(size_t){*count});
    CUresult result = give_list(&targets, to, edges, count);
    nodes_clear(&sources);
    nodes_clear(&targets);
    return result;
}

CUresult cuGraphGetEdges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    return cuGraphGetEdges_v2(graph, from, to, NULL, count);
}

CUresult cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode *after, CUgraphEdgeData *edges, size_t *count)
{
    LOCKED();
    EXPECT(handle_is(node, HANDLE_NODE), INVALID_VALUE);
    return give_list(&node->after, after, edges, count);
}

CUresult cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode *after, size_t *count)
{
    return cuGraphNodeGetDependencies_v2(node, after, NULL, count);
}

CUresult cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                                   const CUgraphEdgeData *edges, size_t count)
{
    LOCKED();
    TRY(graph_check_members(graph, from, count));
    TRY(graph_check_members(graph, to, count));
    for (size_t i = 0; i < count; i++)
        nodes_add(&to[i]->after, &from[i], 1);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddDependencies(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count)
{
    return cuGraphAddDependencies_v2(graph, from, to, NULL, count);
}
