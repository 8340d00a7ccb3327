/* Graphs that are built node by node, or copied from others. */
#pragma once

#include "lookup/cuda_abi.h"

void on_graph_create(cu_handle graph);
void on_graph_clone(cu_handle clone, cu_handle original);
void on_node_added(cu_handle graph, cu_handle node);
void on_child_added(cu_handle graph, cu_handle node, cu_handle child);
void on_any_node_added(cu_handle graph, cu_handle node, const struct cu_any_node *work);
