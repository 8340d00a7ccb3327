/* Stream-ordered allocation: from a pool, or in a capture as nodes of the graph. */
#include "memory.h"
#include "stream.h"

/* A pool has addresses of its own, and backs the first `reserved` bytes of them. */
struct CUmemPoolHandle_st {
    HandleKind kind;
    CUmemoryPool next;
    Device *device;
    Region *addresses;
    bool destroyed, imported;
    CUmemAllocationHandleType handle_types;
    cuuint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
};

#define ATTRIBUTE(pool, name) ((pool)->attributes[CU_MEMPOOL_ATTR_##name])

static CUmemoryPool pools;

static CUresult pool_new(CUmemoryPool *handle, Device *device)
{
    Region *addresses;
    TRY(space_reserve(&addresses, round_up(space_for_pool(device), POOL_STEP), REGION_POOLED));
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

void stream_ordered_free(Region *region)
{
    if (region->kind == REGION_GRAPH) {
        graph_memory_free(region);
        return;
    }
    CUmemoryPool pool = region->owner;
    ATTRIBUTE(pool, USED_MEM_CURRENT) -= region->size;
    regions_remove(&backed, region);
    if (pool->destroyed && !ATTRIBUTE(pool, USED_MEM_CURRENT))
        pool_free(pool);
}

static CUresult capture_allocation(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    CUgraphNode node;
    TRY(allocation_node_new(&node, size, pool->device));
    *address = node->allocation.dptr;
    return capture_add(stream, node);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    LOCKED();
    TRY(stream_accept(&stream));
    EXPECT(address && is_pool(pool) && !pool->imported, INVALID_VALUE);
    *address = 0;
    if (!size)
        return CUDA_SUCCESS;
    if (stream->capture)
        return capture_allocation(address, size, pool, stream);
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
        CUgraphNode node;
        TRY(free_node_new(&node, address));
        return capture_add(stream, node);
    }
    TRY(capture_check_unsafe_call());
    bool in_no_pool = region->kind == REGION_PLAIN || region->kind == REGION_POOL_IMPORT;
    EXPECT(in_no_pool || region->kind == REGION_POOLED || region->kind == REGION_GRAPH, INVALID_VALUE);
    if (in_no_pool)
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
    TRY(pool_new(pool, device));
    (*pool)->handle_types = properties->handleTypes;
    return CUDA_SUCCESS;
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

CUresult cuMemPoolExportToShareableHandle(void *descriptor, CUmemoryPool pool, CUmemAllocationHandleType type,
                                          unsigned long long flags)
{
    LOCKED();
    EXPECT(is_pool(pool) && pool->handle_types & type, INVALID_VALUE);
    return shared_write_descriptor(descriptor, type, shared_describe(pool->device, 0, 0));
}

CUresult cuMemPoolImportFromShareableHandle(CUmemoryPool *pool, void *descriptor, CUmemAllocationHandleType type,
                                            unsigned long long flags)
{
    Shared shared;
    Device *device;
    LOCKED();
    TRY(shared_read_descriptor(&shared, descriptor, type));
    TRY(device_find(&device, shared.ordinal));
    TRY(pool_new(pool, device));
    (*pool)->imported = true;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolExportPointer(CUmemPoolPtrExportData *data, CUdeviceptr address)
{
    LOCKED();
    const Region *region = space_find(address);
    EXPECT(region && region->kind == REGION_POOLED && ((CUmemoryPool)region->owner)->handle_types, INVALID_VALUE);
    Shared shared = shared_describe(region->device, region->id, region->size);
    memcpy(memset(data, 0, sizeof *data), &shared, sizeof shared);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolImportPointer(CUdeviceptr *address, CUmemoryPool pool, CUmemPoolPtrExportData *data)
{
    Shared shared;
    Region *region;
    LOCKED();
    EXPECT(is_pool(pool) && pool->imported && data, INVALID_VALUE);
    TRY(shared_map(&region, memcpy(&shared, data, sizeof shared), REGION_POOL_IMPORT));
    *address = region->start;
    return CUDA_SUCCESS;
}
