/* The stand-in libnccl. Ranks never meet: each one's collectives complete by themselves. */
#pragma once
#include "client.h"

#include <nccl.h>

struct ncclComm {
    int rank, size;
    CUdevice device;
    CUcontext context;
    CUstream side_stream; /* NCCL's own, never part of a capture */
    CUdeviceptr state;    /* what kernels read about the communicator */
    CUdeviceptr *plans;   /* a buffer for each captured launch */
    size_t plan_count;
};

#define CUDA_TRY(function, ...) \
    do { \
        if (driver()->function(__VA_ARGS__)) \
            return ncclUnhandledCudaError; \
    } while (0)

/* Runs `work` as NCCL runs its own CUDA calls: on the communicator's device, and in relaxed capture mode. */
ncclResult_t on_own_terms(ncclComm_t communicator, ncclResult_t (*work)(ncclComm_t, void *), void *argument);
