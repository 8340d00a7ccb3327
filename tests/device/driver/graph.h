/* Graphs and their nodes. */
#pragma once
#include "driver.h"

typedef struct {
    CUgraphNode *nodes;
    size_t count;
} NodeList;

struct CUgraph_st {
    HandleKind kind;
    NodeList members; /* in order of creation */
    CUuserObject *objects;
    size_t object_count;
};

typedef struct {
    CUDA_KERNEL_NODE_PARAMS launch; /* its kernelParams point into `arguments` */
    char *arguments;
    size_t size, parameter_count;
} KernelNode;

typedef struct {
    CUgraph *bodies;
    unsigned count, taken; /* kernels do nothing, so the handle's default decides which body runs, if any */
} ConditionalNode;

struct CUgraphNode_st {
    HandleKind kind;
    CUgraphNodeType type;
    CUgraph graph;
    size_t index;
    uint64_t id, original_id; /* a clone remembers which node it was made from */
    NodeList after;
    bool is_disabled;
    CUdeviceptr *touched; /* mapped addresses that running the node would use */
    size_t touched_count;
    union {
        KernelNode kernel;
        CUDA_MEMCPY3D copy;
        CUDA_MEMSET_NODE_PARAMS fill;
        CUDA_HOST_NODE_PARAMS host;
        CUDA_MEM_ALLOC_NODE_PARAMS allocation;
        CUdeviceptr freed_address;
        CUgraph child;
        ConditionalNode conditional;
        CUevent event;
    };
};

/* Where one side (src or dst) of a CUDA_MEMCPY2D or CUDA_MEMCPY3D starts, within its first plane. */
#define COPY_ADDRESS(copy, side) \
    (((copy)->side##MemoryType == CU_MEMORYTYPE_HOST ? (CUdeviceptr)(copy)->side##Host : (copy)->side##Device) + \
     (copy)->side##Y * (copy)->side##Pitch + (copy)->side##XInBytes)

/* ---- graph.c */
void nodes_add(NodeList *list, const CUgraphNode *nodes, size_t count); /* skips those that it has */
void nodes_clear(NodeList *list);
CUgraph graph_new(void);
CUgraph graph_clone(CUgraph graph);
void graph_free(CUgraph graph);
void graph_insert(CUgraph graph, CUgraphNode node, const CUgraphNode *after, size_t count);
CUresult graph_check_members(CUgraph graph, const CUgraphNode *nodes, size_t count);
CUgraphNode graph_find_clone(CUgraph clone, CUgraphNode original);
/* For each node, whether it is in `ends` or comes before one that is. The caller frees the array. */
bool *graph_ancestry(CUgraph graph, const NodeList *ends);

/* ---- user_object.c: makes the graph own what `source` owns and nothing else; with NULL, nothing at all */
void graph_share_objects(CUgraph graph, CUgraph source);

/* ---- node.c: nodes that are in no graph yet */
CUgraphNode node_new(CUgraphNodeType type);
CUresult kernel_node_new(CUgraphNode *node, const CUDA_KERNEL_NODE_PARAMS *launch, CUcontext context);
CUgraphNode copy_node_new(const CUDA_MEMCPY3D *copy);
CUgraphNode fill_node_new(const CUDA_MEMSET_NODE_PARAMS *fill);
CUgraphNode host_node_new(const CUDA_HOST_NODE_PARAMS *host);
CUgraphNode child_node_new(CUgraph child);
/* Any kind but the memory nodes. A conditional node's bodies are handed out through `work`. */
CUresult any_node_new(CUgraphNode *node, CUgraphNodeParams *work);
/* The graphs inside a child or conditional node. Returns their number. */
size_t node_inner_graphs(CUgraphNode node, CUgraph **graphs);
bool graph_has_conditional(CUgraph graph);
CUgraphNode node_clone(CUgraphNode node);
void node_free(CUgraphNode node);
/* Gives `node` the work of `replacement`, which it consumes. `node` keeps its identity and its edges. */
CUresult node_replace_work(CUgraphNode node, CUgraphNode replacement);

static inline CUDA_KERNEL_NODE_PARAMS widen_kernel_parameters(const CUDA_KERNEL_NODE_PARAMS_v1 *narrow)
{
    CUDA_KERNEL_NODE_PARAMS wide = {0};
    memcpy(&wide, narrow, sizeof *narrow);
    return wide;
}
