/* As much of NVML as PyTorch asks for. Releases after the pinned one crash without it, once they map memory. */
#include "support.h"

enum { SUCCESS = 0, NOT_FOUND = 6, STRUCT_SIZE_MASK = (1 << 24) - 1 };

int nvmlInit_v2(void)
{
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, void **device)
{
    static char devices[256];
    const char *colon = strchr(id, ':');
    if (!colon)
        return NOT_FOUND;
    *device = &devices[strtoul(colon + 1, NULL, 16) % sizeof devices];
    return SUCCESS;
}

/* The struct opens with its size and version. All zeros after that say that the card joins no fabric. */
int nvmlDeviceGetGpuFabricInfoV(void *device, unsigned *info)
{
    memset(info + 1, 0, (*info & STRUCT_SIZE_MASK) - sizeof *info);
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses(void *device, unsigned *count, void *processes)
{
    *count = 0;
    return SUCCESS;
}

#define UNMODELLED(name) \
    void name(void) \
    { \
        unmodelled(#name); \
    }
UNMODELLED(nvmlDeviceGetNvLinkRemoteDeviceType)
UNMODELLED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
UNMODELLED(nvmlSystemGetCudaDriverVersion_v2)
