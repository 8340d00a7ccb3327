/* The shim's form of each NVTX call: it records the call, and passes it on to the user's tool if there is one. */
#pragma once

#include "lookup/nvtx_abi.h"

extern const struct nvtx_functions nvtx_recorders;

/* What the user's tool put in the slots. Those that it left alone are NULL. */
extern struct nvtx_functions nvtx_tool;
