/* Initialisation, and the devices: A100s, whose compute capability keeps PyTorch's attention off cuDNN. */
#include "driver.h"

#include "devices.h"

pthread_mutex_t driver_mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static Device devices[MOST_DEVICES];
static int device_count;
static atomic_bool initialised;
static bool forked;

static void before_fork(void)
{
    pthread_mutex_lock(&driver_mutex);
}

static void after_fork_in_parent(void)
{
    pthread_mutex_unlock(&driver_mutex);
}

/* As on hardware, a child cannot use what its parent initialised, nor start afresh. */
static void after_fork_in_child(void)
{
    driver_mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    initialised = false;
    forked = true;
}

CUresult cuInit(unsigned flags)
{
    LOCKED();
    EXPECT(flags == 0, INVALID_VALUE);
    EXPECT(!forked, NOT_INITIALIZED);
    if (initialised)
        return CUDA_SUCCESS;
    device_count = (int)devices_present();
    EXPECT(device_count > 0, NO_DEVICE);
    for (int i = 0; i < device_count; i++)
        devices[i] = (Device){.ordinal = i, .capacity = device_capacity(), .used = memory_of_others()};
    timeline_start();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    initialised = true;
    return CUDA_SUCCESS;
}

CUresult driver_ready(void)
{
    return initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult device_find(Device **device, CUdevice ordinal)
{
    TRY(driver_ready());
    EXPECT(ordinal >= 0 && ordinal < device_count, INVALID_DEVICE);
    *device = &devices[ordinal];
    return CUDA_SUCCESS;
}

CUresult device_charge(Device *device, size_t size)
{
    EXPECT(size <= device->capacity - device->used, OUT_OF_MEMORY);
    device->used += size;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    TRY(driver_ready());
    *count = device_count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *handle, int ordinal)
{
    Device *device;
    TRY(device_find(&device, ordinal));
    *handle = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice ordinal)
{
    Device *device;
    TRY(device_find(&device, ordinal));
    snprintf(name, size, DEVICE_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice ordinal)
{
    Device *device;
    TRY(device_find(&device, ordinal));
    device_uuid(uuid->bytes, ordinal);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice ordinal)
{
    return cuDeviceGetUuid_v2(uuid, ordinal);
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice ordinal)
{
    int bus;
    TRY(cuDeviceGetAttribute(&bus, CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, ordinal));
    snprintf(id, size, "0000:%02X:00.0", bus);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *size, CUdevice ordinal)
{
    Device *device;
    TRY(device_find(&device, ordinal));
    *size = device->capacity;
    return CUDA_SUCCESS;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice ordinal, CUdevice peer)
{
    Device *device;
    TRY(device_find(&device, ordinal));
    TRY(device_find(&device, peer));
    *can = ordinal != peer && has_peer_access();
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal)
{
#define HAS(name, value) [CU_DEVICE_ATTRIBUTE_##name] = value
    static const int a100[CU_DEVICE_ATTRIBUTE_MAX] = {
        HAS(COMPUTE_CAPABILITY_MAJOR, 8),
        HAS(MULTIPROCESSOR_COUNT, 108),
        HAS(WARP_SIZE, 32),
        HAS(MAX_THREADS_PER_BLOCK, 1024),
        HAS(MAX_THREADS_PER_MULTIPROCESSOR, 2048),
        HAS(MAX_BLOCKS_PER_MULTIPROCESSOR, 32),
        HAS(MAX_BLOCK_DIM_X, 1024),
        HAS(MAX_BLOCK_DIM_Y, 1024),
        HAS(MAX_BLOCK_DIM_Z, 64),
        HAS(MAX_GRID_DIM_X, INT32_MAX),
        HAS(MAX_GRID_DIM_Y, 65535),
        HAS(MAX_GRID_DIM_Z, 65535),
        HAS(MAX_REGISTERS_PER_BLOCK, 65536),
        HAS(MAX_REGISTERS_PER_MULTIPROCESSOR, 65536),
        HAS(MAX_SHARED_MEMORY_PER_BLOCK, 48 * KIB),
        HAS(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 163 * KIB),
        HAS(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 164 * KIB),
        HAS(TOTAL_CONSTANT_MEMORY, 64 * KIB),
        HAS(L2_CACHE_SIZE, 40 * MIB),
        HAS(CLOCK_RATE, 1410000),
        HAS(MEMORY_CLOCK_RATE, 1593000),
        HAS(GLOBAL_MEMORY_BUS_WIDTH, 5120),
        HAS(UNIFIED_ADDRESSING, 1),
        HAS(MANAGED_MEMORY, 1),
        HAS(CAN_MAP_HOST_MEMORY, 1),
        HAS(CONCURRENT_KERNELS, 1),
        HAS(COOPERATIVE_LAUNCH, 1),
        HAS(STREAM_PRIORITIES_SUPPORTED, 1),
        HAS(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, 1),
        HAS(MEMORY_POOLS_SUPPORTED, 1),
    };
    Device *device;
    TRY(device_find(&device, ordinal));
    EXPECT(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX, INVALID_VALUE);
    *value = attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID ? ordinal + 1 : a100[attribute];
    return CUDA_SUCCESS;
}
