/* Which capture made each live graph, which call each of its nodes, and which graphs lie inside it.
 * Everything here needs the recorder's lock. */
#pragma once

#include "lookup/cuda_abi.h"

#include "operands.h"

struct node_origin {
    uint32_t stack, clock;           /* as in the record */
    const struct operands *operands; /* NULL unless a library call launched it */
};

void origins_set_capture(cu_handle graph, uint64_t capture);
/* False if the node has an origin already. */
bool origins_add_node(cu_handle graph, cu_handle node, struct node_origin origin);
/* For a node that is known to be new, whatever had its handle before. */
void origins_set_node(cu_handle graph, cu_handle node, struct node_origin origin);
/* `inner` is new, belongs to this node of `graph`, and ends with it. */
void origins_add_inner(cu_handle graph, cu_handle node, cu_handle inner);
/* The node's inner graphs in their order, and then NULL. The driver cannot be asked for those of a conditional. */
cu_handle origins_next_inner(cu_handle graph, cu_handle node, cu_handle previous);

/* These give 0 for what is unknown. */
uint64_t origins_capture(cu_handle graph);
struct node_origin origins_of_node(cu_handle graph, cu_handle node);
/* Writes `graph_destroy` for each capture whose last graph this ends. */
void origins_forget(cu_handle graph);
