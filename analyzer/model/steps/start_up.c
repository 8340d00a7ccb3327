#include "steps.h"

#include "thresholds.h"

static bool only_tries_graphs(const struct call_site *site)
{
    return site->launches <= WARM_UP_REPLAYS * site->first_launches;
}

/* A loop that records again and again also replays each graph only a few times, but nothing goes back to its old ones.
 */
static bool is_used_later(const struct call_site *site, uint64_t oldest_used_later)
{
    return oldest_used_later < site->launched.newest_round ||
           site->launched.oldest_recording >= site->launched.newest_round;
}

bool find_start_up(struct steps *steps)
{
    uint64_t work_begins = UINT64_MAX, oldest_used = UINT64_MAX, turns = 0;
    FOR_EACH(site, &steps->sites) {
        if (only_tries_graphs(site))
            continue;
        work_begins = MIN(work_begins, site->launched.first);
        oldest_used = MIN(oldest_used, site->launched.oldest_recording);
        turns = MAX(turns, site->launches);
    }
    bool found = false;
    FOR_EACH(site, &steps->sites) {
        if (!site->launches || site->launched.first >= work_begins)
            continue;
        if (turns < TURNS_OF_A_LOOP || site->launched.last > work_begins || !is_used_later(site, oldest_used))
            return false;
        found = site->launched.warms_up = true;
    }
    return found;
}
