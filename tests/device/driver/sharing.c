/* Memory and events shared between processes. A handle carries a description only: the importer gets addresses that
 * cost it no memory, and sees none of the exporter's data. */
#include "memory.h"
#include "stream.h"

#include <sys/mman.h>
#include <unistd.h>

#define MAGIC 0x6572616873u

_Static_assert(sizeof(Shared) <= CU_IPC_HANDLE_SIZE, "it travels in a handle");

Shared shared_describe(const Device *device, unsigned long long id, size_t size)
{
    return (Shared){MAGIC, getpid(), device->ordinal, id, size};
}

CUresult shared_write_descriptor(void *descriptor, CUmemAllocationHandleType type, Shared shared)
{
    EXPECT(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    int file = memfd_create("shared device memory", MFD_CLOEXEC);
    EXPECT(file >= 0, OPERATING_SYSTEM);
    if (write(file, &shared, sizeof shared) != sizeof shared)
        unmodelled("running out of host memory");
    *(int *)descriptor = file;
    return CUDA_SUCCESS;
}

CUresult shared_read_descriptor(Shared *shared, void *descriptor, CUmemAllocationHandleType type)
{
    EXPECT(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    EXPECT(pread((int)(intptr_t)descriptor, shared, sizeof *shared, 0) == sizeof *shared, INVALID_VALUE);
    EXPECT(shared->magic == MAGIC, INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult shared_map(Region **region, const Shared *shared, RegionKind kind)
{
    Device *device;
    Region *reservation;
    EXPECT(shared->magic == MAGIC, INVALID_VALUE);
    TRY(device_find(&device, shared->ordinal));
    TRY(space_reserve(&reservation, shared->size, kind));
    *region = space_back(
        (Region){.start = reservation->start, .size = shared->size, .kind = kind, .device = device, .origin = *shared});
    return CUDA_SUCCESS;
}

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    LOCKED();
    const Region *region = space_find(address);
    EXPECT(handle && region && region->kind == REGION_PLAIN, INVALID_VALUE);
    Shared shared = shared_describe(region->device, region->id, region->size);
    memcpy(memset(handle, 0, sizeof *handle), &shared, sizeof shared);
    return CUDA_SUCCESS;
}

static Region *already_open(const Shared *shared, CUcontext context)
{
    for (size_t i = 0; i < backed.count; i++) {
        Region *region = backed.regions[i];
        if (region->context == context && region->origin.process == shared->process && region->origin.id == shared->id)
            return region;
    }
    return NULL;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    CUcontext context;
    Shared shared;
    LOCKED();
    TRY(context_current(&context));
    memcpy(&shared, &handle, sizeof shared);
    EXPECT(address && shared.magic == MAGIC, INVALID_VALUE);
    EXPECT(shared.process != getpid(), INVALID_CONTEXT);
    Region *region = already_open(&shared, context);
    if (!region)
        TRY(shared_map(&region, &shared, REGION_OPENED));
    region->context = context;
    region->holders++;
    *address = region->start;
    return CUDA_SUCCESS;
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    return cuIpcOpenMemHandle_v2(address, handle, flags);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    LOCKED();
    Region *region = space_find(address);
    EXPECT(region && region->start == address && region->kind == REGION_OPENED, INVALID_VALUE);
    if (!--region->holders)
        memory_release(region);
    return CUDA_SUCCESS;
}

CUresult cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event)
{
    LOCKED();
    EXPECT(handle && handle_is(event, HANDLE_EVENT) && event->flags & CU_EVENT_INTERPROCESS, INVALID_VALUE);
    Shared shared = shared_describe(event->context->device, 0, 0);
    memcpy(memset(handle, 0, sizeof *handle), &shared, sizeof shared);
    return CUDA_SUCCESS;
}

/* Processes never wait for one another, so the event is always complete. */
CUresult cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle)
{
    Shared shared;
    memcpy(&shared, &handle, sizeof shared);
    EXPECT(shared.magic == MAGIC, INVALID_VALUE);
    return cuEventCreate(event, CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS);
}
