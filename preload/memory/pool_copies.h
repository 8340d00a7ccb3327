/* Copies outside graphs that may read a graph's output, or fill its input. */
#pragma once

#include "lookup/cuda_abi.h"

/* Needs the recorder's lock. */
void pool_copies_note_segment(cu_address address, size_t size);
/* An end that is no address on a device may be given as 0. */
void pool_copies_check(cu_address target, cu_address source);
