/* Which capture made each live graph, and which call each of its nodes. Everything here needs the recorder's lock. */
#pragma once

#include "cuda_abi.h"

#include <stdbool.h>

void origins_set_capture(cu_handle graph, uint64_t capture);
/* False if the node has an origin already. */
bool origins_add_node(cu_handle graph, cu_handle node, uint32_t stack);
/* These give 0 for what was not captured. */
uint64_t origins_capture(cu_handle graph);
uint32_t origins_stack(cu_handle graph, cu_handle node);
void origins_forget(cu_handle graph);
