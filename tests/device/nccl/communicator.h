/* The stand-in libnccl. Ranks wait for each other as the real ones do, but only a broadcast carries data between them.
 */
#pragma once
#include "client.h"
#include "meeting.h"

#include <nccl.h>

struct ncclComm {
    int rank, size;
    CUdevice device;
    CUcontext context;
    CUstream side_stream; /* NCCL's own, never part of a capture */
    CUdeviceptr state;    /* what kernels read about the communicator */
    CUdeviceptr *plans;   /* a buffer for each captured launch */
    size_t plan_count;
    uint64_t identity, children;
    bool blocking, finalized;
    atomic_bool aborted;
    atomic_int captured;           /* launches that some graph still owns */
    Hall *hall;                    /* NULL if the rank is alone */
    struct Errand *_Atomic errand; /* under way, in a communicator that does not block */
};

#define CUDA_TRY(function, ...) \
    do { \
        if (driver()->function(__VA_ARGS__)) \
            return ncclUnhandledCudaError; \
    } while (0)

/* Runs `work` as NCCL runs its own CUDA calls: on the communicator's device, and in relaxed capture mode. */
ncclResult_t on_own_terms(ncclComm_t communicator, ncclResult_t (*work)(ncclComm_t, void *), void *argument);

/* ---- errands.c: work that waits for other ranks on the host */
typedef struct Errand Errand;
struct Errand {
    bool (*advance)(Errand *errand); /* true once it is done */
    ncclComm_t communicator, *child;
    int color, key;
    uint64_t turn, excluded; /* the latter has a bit for each rank */
};

extern __thread int group_depth;
/* Does it now, at the end of the group, or as the program polls a communicator that does not block. */
ncclResult_t run_errand(Errand errand);
ncclResult_t finish_grouped_errands(void);
/* The errand of calls that every rank must make, and that do nothing else. */
bool all_have_come(Errand *errand);
bool is_busy(ncclComm_t communicator);

/* ---- communicator.c */
ncclResult_t communicator_new(ncclComm_t *handle, uint64_t identity, int size, int rank, bool blocking);
