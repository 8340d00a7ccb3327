/* Why a request for memory failed: how much was missing, and which part of the device could have been spared. */
#pragma once

#include "free_blocks.h"
#include "needless.h"
#include "sharing.h"

/* The parts that could be spared. They do not overlap. */
enum spare {
    SPARE_FREE,                                      /* one for each enum free_reason */
    SPARE_NEEDLESS = SPARE_FREE + FREE_REASON_COUNT, /* and for each enum needless_kind */
    SPARE_OTHER_PROCESSES = SPARE_NEEDLESS + NEEDLESS_KINDS,
    SPARE_EXECUTABLES,
    SPARE_NCCL,
    SPARE_COUNT
};

#define SPARE_FOR_FREE(reason) (SPARE_FREE + FREE_##reason)
#define SPARE_FOR_NEEDLESS(kind) (SPARE_NEEDLESS + NEEDLESS_##kind)

struct shortage {
    const struct inventory *inventory;
    const struct out_of_memory *failure; /* of the inventory's process, whose pools are those of its segments */
    struct free_blocks free;
    struct needless needless;
    struct sharing sharing;
    uint64_t capacity, left;
    uint64_t needed; /* of the driver, which for a small request is a whole segment */
    /* What had to be given back. Under a limit of PyTorch's, which is known roughly or not at all, it lies between the
     * two. */
    uint64_t missing, least_missing;
    uint64_t spare[SPARE_COUNT], all_spare;
    enum spare largest;
    enum {
        SHORT_BY_LARGEST, /* that alone is enough */
        SHORT_BY_SEVERAL,
        SHORT_UNPROVED,  /* what could be spared may or may not be enough */
        SHORT_BY_DEMAND, /* it is not, or it is so little that the next request would fail */
    } verdict;
    bool is_replayed; /* without the largest, the allocator finds a block or gives enough segments back */
};

/* Reads the trace again. The process must have run out of memory. */
struct shortage shortage_of(const struct job *job, const struct process *process);
/* These read it again too. They give NULL if the device has had no tensor, and if the job did not run out on it. */
const struct inventory *inventory_at_peak(const struct process *process, const struct device *device);
const struct inventory *inventory_at_failure(const struct process *process, const struct device *device);
