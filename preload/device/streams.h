/* The making and the end of streams, and which of them PyTorch is allocating for. */
#pragma once

#include "lookup/cuda_abi.h"

void on_stream_create(cu_handle stream, unsigned flags);
void on_stream_destroy(cu_handle stream);

/* Once PyTorch has allocated a tensor. To ask it earlier would have it set its streams up. */
void torch_streams_are_ready(unsigned device);
/* PyTorch's number for the thread's current stream, plus one; or 0. */
uint64_t torch_stream_on(unsigned device);
