/* Virtual memory management. Contents belong to the address: two mappings of one allocation do not share them. */
#include "memory.h"

typedef struct {
    HandleKind kind;
    Device *device;
    size_t size;
    unsigned references; /* handles and mappings */
    CUmemAllocationProp properties;
    bool imported;
} Physical;

static size_t device_bytes(const Physical *physical)
{
    return physical->properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE && !physical->imported ? physical->size
                                                                                                    : 0;
}

static void release(Physical *physical)
{
    if (--physical->references)
        return;
    physical->device->used -= device_bytes(physical);
    handle_free(physical);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    *granularity = PAGE;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    Region *reservation;
    LOCKED();
    TRY(driver_ready());
    EXPECT(size && size % PAGE == 0, INVALID_VALUE);
    if (alignment > PAGE)
        unmodelled("cuMemAddressReserve with an alignment above 2 MiB");
    TRY(space_reserve(&reservation, size, REGION_RESERVATION));
    *address = reservation->start;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    LOCKED();
    Region *reservation = regions_overlapping(&reserved, address, 1);
    EXPECT(reservation && reservation->kind == REGION_RESERVATION, INVALID_VALUE);
    EXPECT(reservation->start == address && reservation->size == size, INVALID_VALUE);
    EXPECT(!regions_overlapping(&backed, address, size), INVALID_VALUE);
    regions_remove(&reserved, reservation);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags)
{
    LOCKED();
    EXPECT(properties && size && size % PAGE == 0, INVALID_VALUE);
    EXPECT(!(properties->requestedHandleTypes & CU_MEM_HANDLE_TYPE_FABRIC), NOT_SUPPORTED);
    Physical physical = {.kind = HANDLE_PHYSICAL, .size = size, .references = 1, .properties = *properties};
    TRY(device_find(&physical.device, device_bytes(&physical) ? properties->location.id : 0));
    TRY(device_charge(physical.device, device_bytes(&physical)));
    *handle = (size_t)memcpy(handle_new(HANDLE_PHYSICAL, sizeof physical), &physical, sizeof physical);
    return CUDA_SUCCESS;
}

CUresult cuMemExportToShareableHandle(void *descriptor, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    const Physical *physical = (Physical *)handle;
    LOCKED();
    EXPECT(handle_is(physical, HANDLE_PHYSICAL) && physical->properties.requestedHandleTypes & type, INVALID_VALUE);
    return shared_write_descriptor(descriptor, type, shared_describe(physical->device, 0, physical->size));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *descriptor,
                                        CUmemAllocationHandleType type)
{
    Shared shared;
    LOCKED();
    TRY(shared_read_descriptor(&shared, descriptor, type));
    Physical physical = {.kind = HANDLE_PHYSICAL, .size = shared.size, .references = 1, .imported = true};
    physical.properties = (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .requestedHandleTypes = type,
                                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, shared.ordinal}};
    TRY(device_find(&physical.device, shared.ordinal));
    *handle = (size_t)memcpy(handle_new(HANDLE_PHYSICAL, sizeof physical), &physical, sizeof physical);
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    LOCKED();
    EXPECT(handle_is((void *)handle, HANDLE_PHYSICAL), INVALID_VALUE);
    release((Physical *)handle);
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address)
{
    LOCKED();
    const Region *region = space_find((CUdeviceptr)address);
    EXPECT(region && region->kind == REGION_MAPPING, INVALID_VALUE);
    ((Physical *)region->owner)->references++;
    *handle = (size_t)region->owner;
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties, CUmemGenericAllocationHandle handle)
{
    LOCKED();
    EXPECT(handle_is((void *)handle, HANDLE_PHYSICAL), INVALID_VALUE);
    *properties = ((Physical *)handle)->properties;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags)
{
    Physical *physical = (Physical *)handle;
    LOCKED();
    const Region *reservation = regions_overlapping(&reserved, address, 1);
    EXPECT(handle_is(physical, HANDLE_PHYSICAL) && offset == 0 && size && size <= physical->size, INVALID_VALUE);
    EXPECT(reservation && reservation->kind == REGION_RESERVATION, INVALID_VALUE);
    EXPECT((address | size) % PAGE == 0 && address + size <= reservation->start + reservation->size, INVALID_VALUE);
    EXPECT(!regions_overlapping(&backed, address, size), INVALID_VALUE);
    physical->references++;
    space_back((Region){
        .start = address, .size = size, .kind = REGION_MAPPING, .device = physical->device, .owner = physical});
    return CUDA_SUCCESS;
}

static bool is_whole_mappings(CUdeviceptr address, size_t size)
{
    CUdeviceptr end = address + size;
    while (address < end) {
        const Region *region = space_find(address);
        if (!region || region->kind != REGION_MAPPING || region->start != address)
            return false;
        address += region->size;
    }
    return size && address == end;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    LOCKED();
    EXPECT(is_whole_mappings(address, size), INVALID_VALUE);
    for (Region *region; (region = regions_overlapping(&backed, address, size));) {
        release(region->owner);
        space_unback(region);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count)
{
    LOCKED();
    EXPECT(access && count && is_whole_mappings(address, size), INVALID_VALUE);
    return CUDA_SUCCESS;
}
