/* cuda.h as a driver sees it: every export under its own name, with no macros that choose a version. */
#pragma once
#define __CUDA_API_VERSION_INTERNAL
#ifndef DRIVER_HEADER
#define DRIVER_HEADER <cuda.h>
#endif
#include DRIVER_HEADER
