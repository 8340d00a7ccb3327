#include "holdings.h"

#include "trace/digest.h"
#include "trace/state.h"

#include <stdlib.h>

/* The largest changes are written, and the rest wait for a later epoch. */
enum { MOST_PER_EPOCH = 48 };

struct change {
    uint64_t key, size;
};

/* Bytes, by stack and device. */
static struct map held, written;

void holdings_count(uint32_t stack, uint32_t device, uint64_t bytes)
{
    uint64_t key = ((uint64_t)stack + 1) * TRACE_MAX_DEVICES + device;
    if (bytes && digest_wants_holdings())
        map_put(&held, key, map_get(&held, key) + bytes);
}

/* Keeps the list in order, largest first. */
static void consider(struct change largest[MOST_PER_EPOCH], uint64_t key)
{
    struct change change = {key, llabs((long long)(map_get(&held, key) - map_get(&written, key)))};
    for (int at = MOST_PER_EPOCH - 1; at >= 0 && change.size > largest[at].size; at--) {
        if (at + 1 < MOST_PER_EPOCH)
            largest[at + 1] = largest[at];
        largest[at] = change;
    }
}

void holdings_write(void)
{
    struct change largest[MOST_PER_EPOCH] = {0};
    if (!digest_wants_holdings())
        return map_clear(&held);
    FOR_EACH(slot, &held) {
        consider(largest, slot->key);
    }
    FOR_EACH(slot, &written) {
        if (!map_get(&held, slot->key))
            consider(largest, slot->key);
    }
    for (const struct change *change = largest; change < largest + MOST_PER_EPOCH && change->size; change++) {
        uint64_t bytes = map_get(&held, change->key);
        digest_keep_holding(&(struct record_held_by_stack){change->key / TRACE_MAX_DEVICES - 1,
                                                           change->key % TRACE_MAX_DEVICES, bytes});
        if (bytes)
            map_put(&written, change->key, bytes);
        else
            map_take(&written, change->key);
    }
    map_clear(&held);
}
