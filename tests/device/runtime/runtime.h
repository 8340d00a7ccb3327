/* The stand-in libcudart: each call is passed on to the driver. The two share their error codes and most types. */
#pragma once
#include "client.h"

#include <cuda_runtime_api.h>

extern __thread cudaError_t last_error;

/* Keeps an error for cudaGetLastError. */
static inline cudaError_t remember(CUresult result)
{
    if (result && result != CUDA_ERROR_NOT_READY)
        last_error = (cudaError_t)result;
    return (cudaError_t)result;
}

/* Calls the driver, in the context that the runtime creates on first use. */
#define CALL(function, ...) remember(ensure_context() ?: driver()->function(__VA_ARGS__))
/* The same, for calls that must not create a context. */
#define ASK(function, ...) remember(driver()->function(__VA_ARGS__))

/* Defines a runtime function that is one call of the driver. */
#define FORWARD(name, parameters, ...) \
    cudaError_t name parameters \
    { \
        return CALL(__VA_ARGS__); \
    }

/* CUDA 13 gave the plain names to the forms that carry edge data. */
#if CUDART_VERSION < 13000
#define WITH_EDGES(name, suffix) name##suffix
#else
#define WITH_EDGES(name, suffix) name
#endif

#define DIMENSIONS(grid, block) (grid).x, (grid).y, (grid).z, (block).x, (block).y, (block).z

/* The kernel that a host stub, or a cudaKernel_t, stands for. */
CUresult kernel_of(CUkernel *kernel, const void *stub);
