/* A healthy start-up also grows its pools, capture after capture. So only captures that interrupt the program's work
 * count. They are taken in rounds, and the hint comes when a round is no slower than the one before. */
#include "pool_hint.h"

#include "hint.h"
#include "thresholds.h"
#include "trace/recorder.h"

#include <stdio.h>

struct round {
    uint64_t captures, growth, launches;
};

static struct {
    uint64_t bytes, peak;
    uint64_t launches, signs_of_work; /* at the last capture that raised the peak */
    struct round round, round_before;
    uint64_t steady_growth; /* since growth last slowed */
    uint64_t printed_bytes;
} pools;

void pool_hint_note_bytes(int64_t change)
{
    pools.bytes += change;
}

static bool finish_round(void)
{
    struct round last = pools.round, before = pools.round_before;
    bool steady = before.captures && POOL_HINT_SLOWING * last.growth >= before.growth &&
                  last.launches <= POOL_HINT_SLOWING * before.launches;
    pools.steady_growth = (steady ? pools.steady_growth : 0) + last.growth;
    pools.round_before = last;
    pools.round = (struct round){0};
    return steady && pools.steady_growth >= POOL_HINT_GROWTH;
}

bool pool_hint_after_capture(uint64_t device_size)
{
    if (pools.printed_bytes || pools.bytes <= pools.peak)
        return false;
    uint64_t growth = pools.bytes - pools.peak, launches = totals.launches - pools.launches;
    bool alarming = pools.bytes > POOL_HINT_LARGE_BYTES ||
                    (device_size && 100 * pools.bytes > POOL_HINT_LARGE_PERCENT * device_size);
    bool at_work = launches && (alarming || hint_signs_of_work() != pools.signs_of_work);
    pools.peak = pools.bytes;
    pools.launches = totals.launches;
    pools.signs_of_work = hint_signs_of_work();
    if (!at_work)
        return false;
    pools.round.growth += growth;
    pools.round.launches += launches;
    if (++pools.round.captures == POOL_HINT_CAPTURES_PER_ROUND && finish_round())
        pools.printed_bytes = pools.bytes;
    return pools.printed_bytes;
}

void pool_hint_print(void)
{
    char symptom[96];
    snprintf(symptom, sizeof symptom, "CUDA graph memory pools keep growing (%llu MiB so far)",
             pools.printed_bytes / MIB);
    hint_say(symptom, "memory");
}
