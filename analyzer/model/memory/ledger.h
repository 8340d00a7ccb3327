/* Who holds how much of each device, kept up to date as the trace is read. */
#pragma once

#include "trace_format.h"
#include "usage.h"

/* Accounts overlap: a tensor lies in one of PyTorch's segments, which may be a pool's. */
enum account {
    ACCOUNT_TENSORS,
    ACCOUNT_EXECUTABLES,
    ACCOUNT_NCCL,
    ACCOUNT_GRAPH_NODES,
    ACCOUNT_LIBRARY,
    LAST_ACCOUNT_IN_USE = ACCOUNT_LIBRARY + MOST_LIBRARIES - 1,
    ACCOUNT_TORCH_SEGMENTS,
    ACCOUNT_POOL_SEGMENTS,
    ACCOUNT_POOL_TENSORS,
    ACCOUNT_STREAM_ORDERED,
    ACCOUNT_STREAM_ORDERED_TENSORS,
    ACCOUNT_ASLEEP, /* see sleep.h */
    ACCOUNT_PINNED,
    ACCOUNT_MANAGED,
    ACCOUNT_IMPORTED,
    ACCOUNT_EXECUTABLES_ON_HOST,
    ACCOUNT_DESTROYED_EXECUTABLES, /* the driver may keep their memory for later ones */
    ACCOUNT_COUNT
};

struct device {
    uint64_t index;
    uint64_t accounts[ACCOUNT_COUNT], in_use, allocations;
    struct record_device_memory sample; /* the driver's latest; `total` is 0 if there was none */
    uint64_t rest, most_rest, reported_reserved;
    struct usage_history by_time, by_step;
    /* What every tensor asks of the histories: where they end, and the lower `in_use` of their last points. */
    uint64_t time_covered, steps_covered, lower_high;
    struct usage peak, fullest, final; /* the peak is of what is in use, and the fullest counts caches too */
    uint64_t peak_position, peak_held; /* held: all parts but the rest */
    uint64_t peak_pool_tensors, pools_at_last_launch;
};

/* Where the reading stands. A position counts records. */
struct clock {
    uint64_t position, time, step;
};

struct ledger {
    struct device *devices[TRACE_MAX_DEVICES];
    const char *libraries[MOST_LIBRARIES];
    struct clock now;
    bool is_unsure;    /* it holds both what was alive before a gap and what is after, so nothing is noted */
    bool lacks_blocks; /* only the totals are known, so no moment can be a peak to look into */
};

struct device *ledger_device(struct ledger *ledger, uint64_t index);
/* The last account is shared by the libraries that find no other. */
enum account ledger_library(struct ledger *ledger, const char *name);

/* Changes that belong together are bracketed by these two, so that no half-made state is ever noted. */
void ledger_begin(const struct ledger *ledger, struct device *device);
void ledger_commit(const struct ledger *ledger, struct device *device);

static inline void ledger_add(struct device *device, enum account account, int64_t bytes)
{
    uint64_t before = device->accounts[account];
    device->accounts[account] = bytes < 0 ? before - MIN(before, -(uint64_t)bytes) : before + bytes;
    if (account <= LAST_ACCOUNT_IN_USE)
        device->in_use += device->accounts[account] - before;
}

void ledger_note_fullest(struct device *device, const struct usage *usage);
void ledger_take_sample(struct ledger *ledger, const struct record_device_memory *sample);
struct usage ledger_usage(const struct ledger *ledger, const struct device *device);
/* NULL for a library's part that no library has taken. */
const char *part_name(const struct ledger *ledger, enum part part);

#define FOR_EACH_DEVICE(device, ledger) \
    for (struct device *const *slot_ = (ledger)->devices, *device; slot_ < (ledger)->devices + TRACE_MAX_DEVICES; \
         slot_++) \
        if ((device = *slot_))
