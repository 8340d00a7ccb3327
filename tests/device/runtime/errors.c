#include "runtime.h"

__thread cudaError_t last_error;

cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorName(cudaError_t error)
{
    switch (error) {
#define ERROR(code) \
    case code: \
        return #code;
#include "runtime_errors.def"
    }
    return "unrecognized error code";
}

const char *cudaGetErrorString(cudaError_t error)
{
    const char *text;
    return driver()->cuGetErrorString((CUresult)error, &text) ? cudaGetErrorName(error) : text;
}
