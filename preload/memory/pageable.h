/* Finds copies in graphs whose host side is not pinned. Call these without the recorder's lock. */
#pragma once

#include "lookup/cuda_abi.h"

#include <stdbool.h>

void pageable_check_captured(cu_handle node, uint64_t capture);
/* `capture` is 0 for a node that the program adds itself. */
void pageable_check(const struct cu_copy_node *copy, uint64_t capture);
bool copy_side_is_pinned(const struct cu_copy_side *side);
/* Of a copy outside captures. */
void pageable_check_upload(cu_address source);
