#include "rate.h"

enum { SHORTEST_QUIET = 3, SHORTEST_PAUSE = 3 };

struct pace pace_of(number_list *ticks, uint64_t length)
{
    make_set(ticks);
    struct pace pace = {.length = length, .ticks = ticks->count};
    FOR_EACH(tick, ticks) {
        uint64_t gap = tick == ticks->items ? 0 : *tick - pace.last;
        pace.longest_gap = MAX(pace.longest_gap, gap);
        pace.last = *tick;
        if (*tick <= WARM_UP_TICKS)
            continue;
        pace.bursts += gap >= SHORTEST_PAUSE;
        ++*(2 * *tick > length ? &pace.late : &pace.early);
    }
    pace.quiet_tail = length - MIN(length, pace.last);
    return pace;
}

bool pace_is_quiet(const struct pace *pace)
{
    return pace->quiet_tail >= SHORTEST_QUIET && pace->quiet_tail > 2 * pace->longest_gap;
}

bool pace_has_settled(const struct pace *pace)
{
    return pace_is_quiet(pace) && 4 * pace->quiet_tail >= pace->ticks;
}

bool pace_goes_on(const struct pace *pace)
{
    return pace->quiet_tail < SHORTEST_QUIET || 2 * pace->quiet_tail <= 3 * pace->longest_gap;
}
