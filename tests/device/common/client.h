/* How the stand-in runtime, cuBLAS, cuDNN and NCCL reach the driver. Like NVIDIA's, each has its own copy of this code
 * and imports no driver symbol. */
#pragma once
#include "driver_api.h"
#include "support.h"

typedef struct {
#define PLAIN(name, suffix, ...) __typeof__(name##suffix) *name##suffix;
#define STREAMED PLAIN
#define IMPLICIT PLAIN
#include "entry_points.def"
} Driver;

/* Loads and initialises the driver on first use. */
const Driver *driver(void);

/* Makes the first device's primary context current, unless the thread has a context. */
CUresult ensure_context(void);
CUresult use_device(int device);

/* Loads a kernel whose only parameter is a struct of `size` bytes, of which it reads `pointers` words at `offset`. */
CUresult load_opaque_kernel(CUfunction *function, const char *name, size_t size, size_t offset, size_t pointers);
