/* Gets the shim into every library that uses NVTX, in front of any tool that the user has set. */
#pragma once

#include "lookup/nvtx_abi.h"

#include <stdbool.h>

/* The entry point of the user's tool, or NULL if none is set. */
nvtx_entry_point nvtx_load_tool(void);
/* The shim's own entry point if dlsym on this handle is NVTX looking for its tool, and else NULL. */
void *nvtx_entry_point_for(void *handle);
/* Returns whether the tool took the table. */
bool nvtx_call_tool(nvtx_entry_point tool, nvtx_get_table get_table);
