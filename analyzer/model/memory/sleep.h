/* Segments of PyTorch's that something else has unmapped, to map them again later at the same address: vLLM's sleep
 * mode, and torch_memory_saver. To PyTorch their tensors stay alive throughout. */
#pragma once

#include "pools.h"
#include "support/table.h"

struct sleeper {
    uint64_t key; /* its address */
    uint64_t size, device;
    struct pool *pool;
    bool is_asleep;
    UT_hash_handle hh;
};

static inline void sleeper_set(struct sleeper *sleeper, bool is_asleep, struct ledger *ledger)
{
    struct device *device = ledger_device(ledger, sleeper->device);
    ledger_add(device, ACCOUNT_ASLEEP, (is_asleep - sleeper->is_asleep) * (int64_t)sleeper->size);
    sleeper->is_asleep = is_asleep;
}
