/* Plain, pitched, managed and host allocations, and questions about pointers. */
#include "memory.h"

#include "stream.h"

static size_t device_bytes(RegionKind kind, size_t size)
{
    if (kind != REGION_PLAIN)
        return 0;
    return round_up(size, size > MIB ? PAGE : ALIGNMENT);
}

CUresult memory_allocate(CUdeviceptr *address, size_t size, RegionKind kind, CUcontext context)
{
    Region *reservation;
    TRY(space_reserve(&reservation, size, kind));
    CUresult result = device_charge(context->device, device_bytes(kind, size));
    if (result) {
        regions_remove(&reserved, reservation);
        return result;
    }
    *address = reservation->start;
    space_back((Region){.start = *address, .size = size, .kind = kind, .context = context, .device = context->device});
    return CUDA_SUCCESS;
}

void memory_release(Region *region)
{
    region->device->used -= device_bytes(region->kind, region->size);
    regions_remove(&reserved, regions_overlapping(&reserved, region->start, 1));
    space_unback(region);
}

void memory_release_all_of(CUcontext context)
{
    for (size_t i = backed.count; i--;) {
        Region *region = backed.regions[i];
        if (region->context == context && region->kind == REGION_REGISTERED)
            space_unback(region);
        else if (region->context == context)
            memory_release(region);
    }
}

static CUresult begin_unsafe_call(CUcontext *context)
{
    TRY(context_current(context));
    return capture_check_unsafe_call();
}

static CUresult allocate(CUdeviceptr *address, size_t size, RegionKind kind)
{
    CUcontext context;
    LOCKED();
    TRY(begin_unsafe_call(&context));
    EXPECT(address && size, INVALID_VALUE);
    return memory_allocate(address, size, kind, context);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    return allocate(address, size, REGION_PLAIN);
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element_size)
{
    EXPECT(element_size == 4 || element_size == 8 || element_size == 16, INVALID_VALUE);
    *pitch = round_up(width, ALIGNMENT);
    return allocate(address, *pitch * height, REGION_PLAIN);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    return allocate(address, size, REGION_MANAGED);
}

CUresult cuMemHostAlloc(void **pointer, size_t size, unsigned flags)
{
    CUdeviceptr address = 0;
    if (size)
        TRY(allocate(&address, size, REGION_PINNED));
    *pointer = (void *)address;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocHost_v2(void **pointer, size_t size)
{
    return cuMemHostAlloc(pointer, size, 0);
}

static Region *starting_at(CUdeviceptr address)
{
    Region *region = space_find(address);
    return region && region->start == address ? region : NULL;
}

static bool is_on_host(const Region *region)
{
    return region->kind == REGION_PINNED || region->kind == REGION_REGISTERED;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    CUcontext context;
    LOCKED();
    TRY(begin_unsafe_call(&context));
    if (!address)
        return CUDA_SUCCESS;
    Region *region = starting_at(address);
    EXPECT(region && !is_on_host(region) && region->kind != REGION_MAPPING && region->kind != REGION_OPENED,
           INVALID_VALUE);
    if (region->kind == REGION_POOLED || region->kind == REGION_GRAPH) {
        stream_ordered_free(region);
        return CUDA_SUCCESS;
    }
    TRY(timeline_wait(context, context->busy_until));
    memory_release(region);
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *pointer)
{
    CUcontext context;
    LOCKED();
    TRY(begin_unsafe_call(&context));
    if (!pointer)
        return CUDA_SUCCESS;
    Region *region = starting_at((CUdeviceptr)pointer);
    EXPECT(region && region->kind == REGION_PINNED, INVALID_VALUE);
    TRY(timeline_wait(context, context->busy_until));
    memory_release(region);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *pointer, size_t size, unsigned flags)
{
    CUcontext context;
    CUdeviceptr start = (CUdeviceptr)pointer;
    LOCKED();
    TRY(begin_unsafe_call(&context));
    EXPECT(start && size, INVALID_VALUE);
    EXPECT(!regions_overlapping(&backed, start, size), HOST_MEMORY_ALREADY_REGISTERED);
    space_back((Region){
        .start = start, .size = size, .kind = REGION_REGISTERED, .context = context, .device = context->device});
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *pointer, size_t size, unsigned flags)
{
    return cuMemHostRegister_v2(pointer, size, flags);
}

CUresult cuMemHostUnregister(void *pointer)
{
    CUcontext context;
    LOCKED();
    TRY(begin_unsafe_call(&context));
    Region *region = starting_at((CUdeviceptr)pointer);
    EXPECT(region && region->kind == REGION_REGISTERED, HOST_MEMORY_NOT_REGISTERED);
    space_unback(region);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    LOCKED();
    const Region *region = space_find((CUdeviceptr)pointer);
    EXPECT(region && is_on_host(region), INVALID_VALUE);
    *address = (CUdeviceptr)pointer;
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    CUcontext context;
    LOCKED();
    TRY(context_current(&context));
    if (available)
        *available = context->device->capacity - context->device->used;
    if (total)
        *total = context->device->capacity;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size, CUdeviceptr address)
{
    LOCKED();
    const Region *region = space_find(address);
    EXPECT(region, NOT_FOUND);
    if (start)
        *start = region->start;
    if (size)
        *size = region->size;
    return CUDA_SUCCESS;
}

/* Without a region, gives the attribute's empty value. */
static void describe(void *value, CUpointer_attribute attribute, const Region *region, CUdeviceptr address)
{
#define ANSWER(name, Type, known, unknown) \
    case CU_POINTER_ATTRIBUTE_##name: \
        *(Type *)value = region ? (known) : (unknown); \
        return
    switch (attribute) {
        ANSWER(CONTEXT, CUcontext, region->context, NULL);
        ANSWER(MEMORY_TYPE, unsigned, is_on_host(region) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE, 0);
        ANSWER(DEVICE_POINTER, CUdeviceptr, address, 0);
        ANSWER(HOST_POINTER, CUdeviceptr, is_on_host(region) || region->kind == REGION_MANAGED ? address : 0, 0);
        ANSWER(BUFFER_ID, unsigned long long, region->id, 0);
        ANSWER(IS_MANAGED, unsigned, region->kind == REGION_MANAGED, 0);
        ANSWER(DEVICE_ORDINAL, int, region->device->ordinal, CU_DEVICE_INVALID);
        ANSWER(RANGE_START_ADDR, CUdeviceptr, region->start, 0);
        ANSWER(RANGE_SIZE, size_t, region->size, 0);
        ANSWER(MEMPOOL_HANDLE, CUmemoryPool, region->kind == REGION_POOLED ? region->owner : NULL, NULL);
    default:
        unmodelled("this attribute of cuPointerGetAttribute");
    }
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    LOCKED();
    TRY(driver_ready());
    const Region *region = space_find(address);
    EXPECT(region, INVALID_VALUE);
    describe(value, attribute, region, address);
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address)
{
    LOCKED();
    TRY(driver_ready());
    for (unsigned i = 0; i < count; i++)
        describe(values[i], attributes[i], space_find(address), address);
    return CUDA_SUCCESS;
}
