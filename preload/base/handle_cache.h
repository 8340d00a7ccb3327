/* Remembers an id for each of the driver's handles that is in frequent use, to be read without a lock. */
#pragma once

#include "shim.h"
#include "trace_format.h"

enum { HANDLE_CACHE_BITS = 12 };

/* The top bits of a hash choose the entry. It holds the next 40 over an id, so one load reads both. */
struct handle_cache {
    uint64_t entries[1 << HANDLE_CACHE_BITS];
};

static inline uint64_t *handle_cache_entry(struct handle_cache *cache, const void *handle)
{
    return &cache->entries[(uintptr_t)handle * GOLDEN_RATIO >> (64 - HANDLE_CACHE_BITS)];
}

static inline uint64_t handle_cache_tag(const void *handle)
{
    return (uintptr_t)handle * GOLDEN_RATIO << HANDLE_CACHE_BITS & ~(uint64_t)TRACE_MAX_ID;
}

static inline bool handle_cache_get(struct handle_cache *cache, const void *handle, uint32_t *id)
{
    uint64_t found = __atomic_load_n(handle_cache_entry(cache, handle), __ATOMIC_RELAXED) ^ handle_cache_tag(handle);
    *id = found;
    return found <= TRACE_MAX_ID;
}

/* An id that does not fit is not remembered. */
static inline void handle_cache_put(struct handle_cache *cache, const void *handle, uint64_t id)
{
    if (id <= TRACE_MAX_ID)
        __atomic_store_n(handle_cache_entry(cache, handle), handle_cache_tag(handle) | id, __ATOMIC_RELAXED);
}

static inline void handle_cache_forget(struct handle_cache *cache, const void *handle)
{
    __atomic_store_n(handle_cache_entry(cache, handle), 0, __ATOMIC_RELAXED);
}
