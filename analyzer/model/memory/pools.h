/* Graph pools. PyTorch does not say which pool a block is from, so they are inferred: segments that the driver hands
 * out during a capture start a pool, and two pools are one if a capture allocates from both. */
#pragma once

#include "ledger.h"
#include "model/code/place.h"

struct pool {
    struct pool *merged_into;
    uint64_t number, device;
    uint64_t bytes, peak_bytes;
    /* See passed_over.h: what it grew by for that reason, and the largest such block. */
    uint64_t passed_over_bytes, largest_passed_over;
    struct site passed_over_site;
};

/* What one capture, or one warm-up of cudagraph trees, added. */
struct pool_growth {
    struct pool *pool;
    uint64_t capture, recording; /* 0 if there is none */
    uint32_t stack, context;
    uint64_t step, bytes;
    bool raised_peak; /* of all the device's pools together */
};

struct pools {
    VECTOR(struct pool *) all;
    VECTOR(struct pool_growth) growth;
    struct pool *of_trees[TRACE_MAX_DEVICES];
    uint64_t peaks[TRACE_MAX_DEVICES];
};

struct pool *pool_root(struct pool *pool);
/* Makes `*pool` a new pool if it is NULL. `device_bytes` is what all the device's pools hold with this growth. */
void pools_grow(struct pools *pools, struct pool **pool, uint64_t device, uint64_t device_bytes,
                struct pool_growth growth);
void pools_shrink(struct pool *pool, uint64_t bytes);
void pools_note_passed_over(struct pool *pool, uint64_t bytes, struct site site);
/* Makes `*pool` one with `other`. */
void pools_join(struct pool **pool, struct pool *other);
void pools_name_recording(struct pools *pools, uint64_t capture, uint64_t recording);
