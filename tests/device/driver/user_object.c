/* Objects of the program's that live for as long as any graph, clone or executable owns them. */
#include "graph.h"

struct CUuserObject_st {
    void *pointer;
    CUhostFn destroy;
    unsigned references;
};

CUresult cuUserObjectCreate(CUuserObject *object, void *pointer, CUhostFn destroy, unsigned references, unsigned flags)
{
    EXPECT(object && destroy && references && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, INVALID_VALUE);
    *object = duplicate(&(struct CUuserObject_st){pointer, destroy, references}, sizeof **object);
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRetain(CUuserObject object, unsigned count)
{
    LOCKED();
    EXPECT(object && count, INVALID_VALUE);
    object->references += count;
    return CUDA_SUCCESS;
}

CUresult cuUserObjectRelease(CUuserObject object, unsigned count)
{
    LOCKED();
    EXPECT(object && count && count <= object->references, INVALID_VALUE);
    if (!(object->references -= count)) {
        object->destroy(object->pointer);
        free(object);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags)
{
    LOCKED();
    EXPECT(handle_is(graph, HANDLE_GRAPH) && object && count, INVALID_VALUE);
    object->references += flags & CU_GRAPH_USER_OBJECT_MOVE ? 0 : count;
    while (count--)
        APPEND(graph->objects, graph->object_count, object);
    return CUDA_SUCCESS;
}

void graph_share_objects(CUgraph graph, CUgraph source)
{
    while (graph->object_count)
        cuUserObjectRelease(graph->objects[--graph->object_count], 1);
    free(graph->objects);
    graph->objects = NULL;
    for (size_t i = 0; source && i < source->object_count; i++)
        cuGraphRetainUserObject(graph, source->objects[i], 1, 0);
}
