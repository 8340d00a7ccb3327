/* The questions that the shim itself asks the driver. None of them synchronises or disturbs a capture. */
#pragma once

#include "cuda_abi.h"

#include <stdbool.h>

#define DRIVER_QUERIES(QUERY) \
    QUERY(cuDriverGetVersion, int *) \
    QUERY(cuGetErrorString, int, const char **) \
    QUERY(cuLogsCurrent, unsigned *, unsigned) \
    QUERY(cuLogsDumpToMemory, unsigned *, char *, size_t *, unsigned) \
    QUERY(cuDeviceGetName, char *, int, int) \
    QUERY(cuDeviceTotalMem_v2, size_t *, int) \
    QUERY(cuDeviceGetUuid_v2, struct cu_uuid *, int) \
    QUERY(cuDeviceGetGraphMemAttribute, int, int, void *) \
    QUERY(cuDevicePrimaryCtxGetState, int, unsigned *, int *) \
    QUERY(cuCtxPushCurrent_v2, cu_handle) \
    QUERY(cuCtxPopCurrent_v2, cu_handle *) \
    QUERY(cuStreamGetCtx, cu_handle, cu_handle *) \
    QUERY(cuMemGetInfo_v2, size_t *, size_t *) \
    QUERY(cuMemGetAddressRange_v2, cu_address *, size_t *, cu_address) \
    QUERY(cuMemPoolGetAttribute, cu_handle, int, void *) \
    QUERY(cuPointerGetAttributes, unsigned, int *, void **, cu_address) \
    QUERY(cuGraphMemAllocNodeGetParams, cu_handle, struct cu_allocation_node *) \
    QUERY(cuCtxGetCurrent, cu_handle *) \
    QUERY(cuCtxGetDevice, int *) \
    QUERY(cuThreadExchangeStreamCaptureMode, int *) \
    QUERY(cuStreamGetCaptureInfo_v2, cu_handle, int *, uint64_t *, cu_handle *, const cu_handle **, size_t *) \
    QUERY(cuStreamGetCaptureInfo_v3, cu_handle, int *, uint64_t *, cu_handle *, const cu_handle **, const void **, \
          size_t *) \
    QUERY(cuGraphGetNodes, cu_handle, cu_handle *, size_t *) \
    QUERY(cuGraphNodeGetType, cu_handle, int *) \
    QUERY(cuGraphKernelNodeGetParams_v2, cu_handle, struct cu_kernel_node *) \
    QUERY(cuGraphMemcpyNodeGetParams, cu_handle, struct cu_copy_node *) \
    QUERY(cuGraphMemsetNodeGetParams, cu_handle, struct cu_memset_node *) \
    QUERY(cuGraphChildGraphNodeGetGraph, cu_handle, cu_handle *) \
    QUERY(cuFuncGetName, const char **, cu_handle) \
    QUERY(cuKernelGetName, const char **, cu_handle) \
    QUERY(cuFuncGetParamInfo, cu_handle, size_t, size_t *, size_t *) \
    QUERY(cuKernelGetParamInfo, cu_handle, size_t, size_t *, size_t *)

#define QUERY_INDEX(name, ...) QUERY_##name,
enum driver_query { DRIVER_QUERIES(QUERY_INDEX) QUERY_COUNT };
#define QUERY_TYPE(name, ...) typedef int (*name##_type)(__VA_ARGS__);
DRIVER_QUERIES(QUERY_TYPE)

enum { DRIVER_LACKS_QUERY = -1 };

void *driver_query(enum driver_query query);

/* Returns the driver's result, or DRIVER_LACKS_QUERY if it is too old. */
#define DRIVER(name, ...) \
    (driver_query(QUERY_##name) ? ((name##_type)driver_query(QUERY_##name))(__VA_ARGS__) : DRIVER_LACKS_QUERY)

struct capture_state {
    bool is_capturing;
    /* The driver tells these only while the capture is unbroken. */
    uint64_t capture;
    cu_handle graph;
    cu_handle last_node; /* if the stream depends on exactly one, as it does straight after a captured call */
};

struct capture_state capture_state_of(cu_handle stream);
/* The id of the capture that the stream is part of, plus one; 0 if it is part of none. */
uint64_t capture_of_stream(cu_handle stream);
cu_handle current_context(void);
unsigned current_device(void);
unsigned device_of_stream(cu_handle stream);

/* A capture, even another thread's, can bar calls that it deems unsafe. This lifts that until the end of the block. */
#define RELAXED_SCOPE __attribute__((cleanup(restore_capture_mode), unused)) int mode_before = relax_capture_mode()
int relax_capture_mode(void);
void restore_capture_mode(const int *mode);
