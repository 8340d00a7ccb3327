/* As much of NVML as PyTorch and vLLM ask for. Like the real one, it works without initialising the driver. */
#include "devices.h"

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7 };
enum { P2P_OK = 0, STRUCT_SIZE_MASK = (1 << 24) - 1 };

/* A handle points into this. */
static char cards[MOST_DEVICES];

int nvmlInitWithFlags(unsigned flags)
{
    return SUCCESS;
}

int nvmlInit_v2(void)
{
    return SUCCESS;
}

int nvmlInit(void)
{
    return SUCCESS;
}

int nvmlShutdown(void)
{
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = devices_present();
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, char **card)
{
    if (index >= devices_present())
        return INVALID_ARGUMENT;
    *card = &cards[index];
    return SUCCESS;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, char **card)
{
    const char *colon = strchr(id, ':');
    return !colon || nvmlDeviceGetHandleByIndex_v2(strtoul(colon + 1, NULL, 16) - 1, card) ? NOT_FOUND : SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(const char *card, int *major, int *minor)
{
    *major = 8;
    *minor = 0;
    return SUCCESS;
}

static int give_text(char *to, unsigned size, const char *text)
{
    return (unsigned)snprintf(to, size, "%s", text) < size ? SUCCESS : INSUFFICIENT_SIZE;
}

int nvmlDeviceGetName(const char *card, char *name, unsigned size)
{
    return give_text(name, size, DEVICE_NAME);
}

int nvmlDeviceGetUUID(const char *card, char *uuid, unsigned size)
{
    char bytes[UUID_SIZE], text[48] = "GPU";
    device_uuid(bytes, (int)(card - cards));
    for (int i = 0; i < UUID_SIZE; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%02x",
                 !i || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "", (unsigned char)bytes[i]);
    return give_text(uuid, size, text);
}

/* Total, free and used. */
int nvmlDeviceGetMemoryInfo(const char *card, unsigned long long memory[3])
{
    memory[0] = device_capacity();
    memory[2] = memory_of_others();
    memory[1] = memory[0] - memory[2];
    return SUCCESS;
}

int nvmlDeviceGetP2PStatus(const char *card, const char *peer, int capability, int *status)
{
    enum { P2P_NOT_SUPPORTED = 5 };
    *status = has_peer_access() ? P2P_OK : P2P_NOT_SUPPORTED;
    return SUCCESS;
}

/* The struct opens with its size and version. All zeros after that say that the card joins no fabric. */
int nvmlDeviceGetGpuFabricInfoV(const char *card, unsigned *info)
{
    memset(info + 1, 0, (*info & STRUCT_SIZE_MASK) - sizeof *info);
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses(const char *card, unsigned *count, void *processes)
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
