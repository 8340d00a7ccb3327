#include "rate.h"

struct rate rate_of(number_list *ticks, uint64_t length)
{
    make_set(ticks);
    struct rate rate = {.length = length, .ticks = ticks->count};
    FOR_EACH(tick, ticks) {
        uint64_t gap = tick == ticks->items ? 0 : *tick - rate.last;
        rate.longest_gap = MAX(rate.longest_gap, gap);
        rate.last = *tick;
        if (*tick <= WARM_UP_TICKS)
            continue;
        rate.bursts += gap >= SHORTEST_QUIET;
        ++*(2 * *tick > length ? &rate.late : &rate.early);
    }
    rate.quiet_tail = length - MIN(length, rate.last);
    return rate;
}

struct rate rate_since_onset(number_list *ticks, uint64_t length)
{
    struct rate whole = rate_of(ticks, length);
    uint64_t runner_up = 1;
    size_t onset = 0;
    for (size_t i = 1; i < ticks->count; i++) {
        uint64_t gap = ticks->items[i] - ticks->items[i - 1];
        if (gap == whole.longest_gap && !onset)
            onset = i;
        else
            runner_up = MAX(runner_up, gap);
    }
    uint64_t origin = onset ? ticks->items[onset] - 1 : 0;
    if (whole.longest_gap <= ONSET_PAUSE_FACTOR * runner_up || ticks->count - onset < LATE_REPEATS ||
        origin + 2 * (uint64_t)TICKS_TO_JUDGE > length)
        return whole;
    number_list later = {0};
    for (size_t i = onset; i < ticks->count; i++)
        PUSH(&later, ticks->items[i] - origin);
    struct rate rate = rate_of(&later, length - origin);
    RELEASE(&later);
    rate.origin = origin;
    return rate;
}

bool rate_is_quiet(const struct rate *rate)
{
    return rate->quiet_tail >= SHORTEST_QUIET && 100 * rate->quiet_tail > STOPPED_QUIET_PERCENT * rate->longest_gap;
}

bool rate_has_settled(const struct rate *rate)
{
    return rate_is_quiet(rate) && 100 * rate->quiet_tail >= SETTLED_QUIET_PERCENT * rate->ticks;
}

bool rate_goes_on(const struct rate *rate)
{
    return rate->quiet_tail < SHORTEST_QUIET || 100 * rate->quiet_tail <= ONGOING_QUIET_PERCENT * rate->longest_gap;
}

bool rate_is_kept(const struct rate *rate)
{
    return 100 * rate->late >= KEPT_RATE_PERCENT * rate->early;
}
