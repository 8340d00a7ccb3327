/* The blocks of PyTorch's caching allocator. */
#pragma once

#include "trace_format.h"

/* A negative size is a free. The last two figures are PyTorch's totals for the device. */
void on_tensor(void *address, int64_t size, size_t allocated, size_t reserved, unsigned device);
void on_tensor_out_of_memory(int64_t size, size_t allocated, size_t reserved, unsigned device);

/* These need the recorder's lock. The first has the processor fetch what the second will need, which the program has
 * pushed out of its caches. */
void tensors_expect_event(const struct queued_event *event);
void tensors_write_event(const struct queued_event *event);
void tensors_restate(void);
