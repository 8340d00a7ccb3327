/* What the driver and NVML must agree on. */
#pragma once
#include "support.h"

enum { MOST_DEVICES = 64, UUID_SIZE = 16 };

#define DEVICE_NAME "Simulated A100"

static inline unsigned devices_present(void)
{
    unsigned long long wanted = setting("SIM_DEVICES", 8);
    return wanted < MOST_DEVICES ? wanted : MOST_DEVICES;
}

static inline size_t device_capacity(void)
{
    return setting("SIM_MEMORY_MIB", 80 * GIB / MIB) * MIB;
}

static inline size_t memory_of_others(void)
{
    size_t others = setting("SIM_OTHER_MIB", 0) * MIB;
    return others < device_capacity() ? others : device_capacity();
}

static inline void device_uuid(char bytes[UUID_SIZE], int ordinal)
{
    snprintf(bytes, UUID_SIZE, "stand-in device");
    bytes[UUID_SIZE - 1] = (char)ordinal;
}

static inline bool has_peer_access(void)
{
    return setting("SIM_PEER_ACCESS", 1);
}
