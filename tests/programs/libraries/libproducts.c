/* Stands where cuBLAS, cuBLASLt and cuDNN would, for tests of the shim's wrappers. Built with CALLER it calls them. */
#include "fixture.h"

#ifndef VERSION
#define VERSION 0
#endif

int cublasSdot_v2(void *handle, int n, void *x, int x_step, void *y, int y_step, void *result);

#ifdef CALLER

int call(void)
{
    volatile int version = cublasSdot_v2(NULL, 0, NULL, 0, NULL, 0, NULL); /* no tail call */
    return version;
}

#else

int cublasSdot_v2(void *handle, int n, void *x, int x_step, void *y, int y_step, void *result)
{
    (void)handle, (void)n, (void)x, (void)x_step, (void)y, (void)y_step, (void)result;
    return VERSION;
}

/* These stand for the calls that need a GPU. Their descriptors are the real libraries'. */
int launch_opaque_kernel(void)
{
    launch_store(fixture.stream, 0);
    return 0;
}

int cublasLtMatmul(void) __attribute__((alias("launch_opaque_kernel")));
int cudnnBackendExecute(void) __attribute__((alias("launch_opaque_kernel")));

CUdeviceptr begin(void)
{
    set_up();
    begin_capture();
    return fixture.buffer;
}

void end(void)
{
    instantiate(end_capture());
}

#endif
