#include "call_counts.h"

#include "base/containers.h"
#include "trace/writer.h"

static LIST_OF(struct record_live_calls) counts;
static struct map count_numbers; /* from a hash of the other fields to its index, plus one */

static uint64_t key_of(const struct record_live_calls *calls)
{
    return mix(mix(0, calls->communicator), 4 * calls->peer + calls->direction);
}

/* NCCL drops a collective of nothing. */
void nccl_count_call(unsigned direction, const struct record_collective *collective)
{
    struct record_live_calls calls = {.communicator = collective->communicator, .direction = direction};
    calls.peer = calls.direction == DIRECTION_ALL ? 0 : collective->peer;
    if (collective->capture || (!collective->count && calls.direction == DIRECTION_ALL))
        return;
    uint64_t number = map_get(&count_numbers, key_of(&calls));
    if (number || (LIST_APPEND(&counts, calls) && map_put(&count_numbers, key_of(&calls), number = counts.count)))
        counts.items[number - 1].count++;
}

void nccl_forget_counts(cu_handle communicator)
{
    for (size_t i = counts.count; i--;) {
        if (counts.items[i].communicator != (uintptr_t)communicator)
            continue;
        if (trace.head_is_closed) /* no epoch will restate it */
            digest_keep(TAG_live_calls, &counts.items[i]);
        map_put(&count_numbers, key_of(&counts.items[--counts.count]), i + 1);
        map_take(&count_numbers, key_of(&counts.items[i]));
        counts.items[i] = counts.items[counts.count];
    }
}

void nccl_restate(void)
{
    for (size_t i = 0; i < counts.count; i++)
        emit_live_calls(&counts.items[i]);
}
