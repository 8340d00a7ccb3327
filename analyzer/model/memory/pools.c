#include "pools.h"

/* A graph is instantiated soon after its capture, so its growth is looked for only among the latest. */
enum { GROWTH_SEARCHED = 64 };

struct pool *pool_root(struct pool *pool)
{
    while (pool->merged_into)
        pool = pool->merged_into;
    return pool;
}

void pools_grow(struct pools *pools, struct pool **pool, uint64_t device, uint64_t device_bytes,
                struct pool_growth growth)
{
    if (!*pool) {
        *pool = keep(sizeof **pool);
        PUSH(&pools->all, *pool);
        **pool = (struct pool){.number = pools->all.count, .device = device};
    }
    struct pool *root = growth.pool = pool_root(*pool);
    root->bytes += growth.bytes;
    root->peak_bytes = MAX(root->peak_bytes, root->bytes);
    growth.raised_peak = device_bytes > pools->peaks[device];
    pools->peaks[device] = MAX(pools->peaks[device], device_bytes);
    struct pool_growth *last = pools->growth.count ? &LAST(&pools->growth) : NULL;
    if (last && pool_root(last->pool) == root && last->capture == growth.capture && last->step == growth.step) {
        last->bytes += growth.bytes;
        last->raised_peak |= growth.raised_peak;
    } else {
        PUSH(&pools->growth, growth);
    }
}

void pools_shrink(struct pool *pool, uint64_t bytes)
{
    pool = pool_root(pool);
    pool->bytes -= MIN(pool->bytes, bytes);
}

void pools_note_passed_over(struct pool *pool, uint64_t bytes, struct site site)
{
    pool = pool_root(pool);
    pool->passed_over_bytes += bytes;
    if (bytes > pool->largest_passed_over) {
        pool->largest_passed_over = bytes;
        pool->passed_over_site = site;
    }
}

NOT_INLINED void pools_join(struct pool **pool, struct pool *other)
{
    struct pool *older = pool_root(other), *newer = *pool ? pool_root(*pool) : older;
    if (older->number > newer->number) {
        older = newer;
        newer = pool_root(other);
    }
    if (older != newer && older->device == newer->device) {
        newer->merged_into = older;
        pools_note_passed_over(older, newer->passed_over_bytes, newer->passed_over_site);
        older->bytes += newer->bytes;
        older->peak_bytes = MAX(older->peak_bytes, older->bytes);
    }
    *pool = older;
}

void pools_name_recording(struct pools *pools, uint64_t capture, uint64_t recording)
{
    for (size_t back = 1; capture && back <= MIN(pools->growth.count, GROWTH_SEARCHED); back++) {
        struct pool_growth *growth = &pools->growth.items[pools->growth.count - back];
        if (growth->capture == capture && !growth->recording)
            growth->recording = recording;
    }
}
