/* Stream-ordered allocation: from a pool, or in a capture as nodes of the graph. */
#include "memory.h"
#include "stream.h"

#define POOL_STEP (32 * MIB)

/* A pool has addresses of its own, and backs the first `reserved` bytes of them. */
struct CUmemPoolHandle_st {
    HandleKind kind;
    CUmemoryPool next;
    Device *device;
    Region *addresses;
    bool destroyed;
    cuuint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

#define ATTRIBUTE(pool, name) ((pool)->attributes[CU_MEMPOOL_ATTR_##name])

static CUmemoryPool pools;

static CUresult pool_new(CUmemoryPool *handle, Device *device)
{
    Region *addresses;
    TRY(space_reserve(&addresses, round_up(2 * device->capacity, POOL_STEP), REGION_POOLED));
    CUmemoryPool pool = *handle = addresses->owner = handle_new(HANDLE_POOL, sizeof *pool);
    pool->device = device;
    pool->addresses = addresses;
    pool->next = pools;
    pools = pool;
    ATTRIBUTE(pool, REUSE_FOLLOW_EVENT_DEPENDENCIES) = 1;
    ATTRIBUTE(pool, REUSE_ALLOW_OPPORTUNISTIC) = 1;
    ATTRIBUTE(pool, REUSE_ALLOW_INTERNAL_DEPENDENCIES) = 1;
    return CUDA_SUCCESS;
}

static bool is_pool(CUmemoryPool pool)
{
    return handle_is(pool, HANDLE_POOL) && !pool->destroyed;
}

bool pool_covers(CUmemoryPool pool, CUdeviceptr address)
{
    return address - pool->addresses->start < ATTRIBUTE(pool, RESERVED_MEM_CURRENT);
}

static void trim(CUmemoryPool pool, size_t keep)
{
    size_t held = ATTRIBUTE(pool, RESERVED_MEM_CURRENT);
    if (keep >= held)
        return;
    const Region *last = regions_last_in(&backed, pool->addresses->start, pool->addresses->size);
    size_t needed = last ? last->start + last->size - pool->addresses->start : 0;
    size_t kept = round_up(needed > keep ? needed : keep, POOL_STEP);
    if (kept == held)
        return;
    space_discard(pool->addresses->start + kept, held - kept);
    pool->device->used -= held - kept;
    ATTRIBUTE(pool, RESERVED_MEM_CURRENT) = kept;
}

static void pool_free(CUmemoryPool pool)
{
    CUmemoryPool *link = &pools;
    while (*link != pool)
        link = &(*link)->next;
    *link = pool->next;
    trim(pool, 0);
    regions_remove(&reserved, pool->addresses);
    handle_free(pool);
}

void pools_release_surplus(Device *device)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        if (pool->device == device)
            trim(pool, ATTRIBUTE(pool, RELEASE_THRESHOLD));
}

static void raise_to(cuuint64_t *mark, cuuint64_t value)
{
    if (value > *mark)
        *mark = value;
}

static CUresult pool_allocate(CUdeviceptr *address, size_t size, CUmemoryPool pool)
{
    CUdeviceptr start = regions_first_fit(&backed, pool->addresses->start, pool->addresses->size, size, ALIGNMENT);
    EXPECT(start, OUT_OF_MEMORY);
    size_t needed = round_up(start + size - pool->addresses->start, POOL_STEP);
    if (needed > ATTRIBUTE(pool, RESERVED_MEM_CURRENT))
        TRY(device_charge(pool->device, needed - ATTRIBUTE(pool, RESERVED_MEM_CURRENT)));
    raise_to(&ATTRIBUTE(pool, RESERVED_MEM_CURRENT), needed);
    raise_to(&ATTRIBUTE(pool, RESERVED_MEM_HIGH), needed);
    raise_to(&ATTRIBUTE(pool, USED_MEM_HIGH), ATTRIBUTE(pool, USED_MEM_CURRENT) += size);
    space_back((Region){.start = start, .size = size, .kind = REGION_POOLED, .device = pool->device, .owner = pool});
    *address = start;
    return CUDA_SUCCESS;
}

/* A graph's allocation keeps its address for as long as any copy of its node exists. */
static void release_if_unheld(Region *region)
{
    if (region->freed && !region->holders)
        memory_release(region);
}

void graph_memory_hold(CUdeviceptr address)
{
    space_find(address)->holders++;
}

void graph_memory_drop(CUdeviceptr address)
{
    Region *region = space_find(address);
    region->holders--;
    release_if_unheld(region);
}

void stream_ordered_free(Region *region)
{
    if (region->kind == REGION_GRAPH) {
        region->freed = true;
        release_if_unheld(region);
        return;
    }
    CUmemoryPool pool = region->owner;
    ATTRIBUTE(pool, USED_MEM_CURRENT) -= region->size;
    regions_remove(&backed, region);
    if (pool->destroyed && !ATTRIBUTE(pool, USED_MEM_CURRENT))
        pool_free(pool);
}

static CUresult capture_allocation(CUdeviceptr *address, size_t size, CUstream stream)
{
    TRY(memory_allocate(address, size, REGION_GRAPH, stream->context));
    graph_memory_hold(*address);
    CUgraphNode node = node_new(CU_GRAPH_NODE_TYPE_MEM_ALLOC);
    node->allocation.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    node->allocation.poolProps.location =
        (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = stream->context->device->ordinal};
    node->allocation.bytesize = size;
    node->allocation.dptr = *address;
    return capture_add(stream, node);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    LOCKED();
    TRY(stream_accept(&stream));
    EXPECT(address && is_pool(pool), INVALID_VALUE);
    *address = 0;
    if (!size)
        return CUDA_SUCCESS;
    if (stream->capture)
        return capture_allocation(address, size, stream);
    TRY(capture_check_unsafe_call());
    return pool_allocate(address, size, pool);
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    CUmemoryPool pool;
    TRY(stream_resolve(&stream));
    TRY(cuDeviceGetMemPool(&pool, stream->context->device->ordinal));
    return cuMemAllocFromPoolAsync(address, size, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    LOCKED();
    TRY(stream_accept(&stream));
    if (!address)
        return CUDA_SUCCESS;
    Region *region = space_find(address);
    EXPECT(region && region->start == address, INVALID_VALUE);
    if (stream->capture) {
        EXPECT(region->kind == REGION_GRAPH, INVALID_VALUE);
        CUgraphNode node = node_new(CU_GRAPH_NODE_TYPE_MEM_FREE);
        node->freed_address = address;
        TRY(capture_add(stream, node));
    } else {
        TRY(capture_check_unsafe_call());
        EXPECT(region->kind == REGION_PLAIN || region->kind == REGION_POOLED || region->kind == REGION_GRAPH,
               INVALID_VALUE);
    }
    if (region->kind == REGION_PLAIN)
        memory_release(region);
    else
        stream_ordered_free(region);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice ordinal)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    if (!device->default_pool)
        TRY(pool_new(&device->default_pool, device));
    *pool = device->default_pool;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice ordinal)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    *pool = device->current_pool;
    return *pool ? CUDA_SUCCESS : cuDeviceGetDefaultMemPool(pool, ordinal);
}

CUresult cuDeviceSetMemPool(CUdevice ordinal, CUmemoryPool pool)
{
    Device *device;
    LOCKED();
    TRY(device_find(&device, ordinal));
    EXPECT(is_pool(pool) && pool->device == device, INVALID_VALUE);
    device->current_pool = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    Device *device;
    LOCKED();
    EXPECT(properties && properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, INVALID_VALUE);
    TRY(device_find(&device, properties->location.id));
    return pool_new(pool, device);
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    LOCKED();
    EXPECT(is_pool(pool) && pool != pool->device->default_pool, INVALID_VALUE);
    if (pool == pool->device->current_pool)
        pool->device->current_pool = NULL;
    pool->destroyed = true;
    if (!ATTRIBUTE(pool, USED_MEM_CURRENT))
        pool_free(pool);
    return CUDA_SUCCESS;
}

static bool is_switch(CUmemPool_attribute attribute)
{
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    LOCKED();
    EXPECT(is_pool(pool) && attribute < COUNT(pool->attributes), INVALID_VALUE);
    if (is_switch(attribute))
        *(int *)value = pool->attributes[attribute];
    else
        *(cuuint64_t *)value = pool->attributes[attribute];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    LOCKED();
    EXPECT(is_pool(pool) && attribute < COUNT(pool->attributes), INVALID_VALUE);
    EXPECT(attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT && attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
           INVALID_VALUE);
    pool->attributes[attribute] = is_switch(attribute) ? *(unsigned *)value : *(cuuint64_t *)value;
    raise_to(&ATTRIBUTE(pool, RESERVED_MEM_HIGH), ATTRIBUTE(pool, RESERVED_MEM_CURRENT));
    raise_to(&ATTRIBUTE(pool, USED_MEM_HIGH), ATTRIBUTE(pool, USED_MEM_CURRENT));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    LOCKED();
    EXPECT(is_pool(pool), INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    LOCKED();
    EXPECT(is_pool(pool), INVALID_VALUE);
    trim(pool, keep);
    return CUDA_SUCCESS;
}
