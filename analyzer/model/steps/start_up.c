#include "start_up.h"

#include "thresholds.h"

static bool only_tries_graphs(const struct call_site *site)
{
    return site->launches <= WARM_UP_REPLAYS * site->first_launches;
}

/* A loop that records again and again also replays each graph only a few times, but nothing goes back to its old ones.
 */
static bool is_used_later(const struct call_site *site)
{
    const struct launch_history *launched = &site->launched;
    return launched->rounds == 1 || (launched->oldest_reused && launched->oldest_reused < launched->newest_round);
}

static int by_recording(const void *id, const void *entry)
{
    return ORDER(*(const uint64_t *)id, ((const struct first_launch *)entry)->recording);
}

bool start_up_note_launch(call_site_list *sites, first_launch_list *firsts, struct call_site *site, uint64_t launch,
                          uint64_t recording)
{
    struct launch_history *launched = &site->launched;
    uint32_t line = site - sites->items;
    launched->last = launch;
    launched->first = launched->first ?: launched->last;
    if (recording > (firsts->count ? LAST(firsts).recording : 0)) {
        PUSH(firsts, (struct first_launch){recording, line});
        if (!launched->rounds || launched->visit_of_newest_round != site->visits) {
            launched->rounds++;
            launched->visit_of_newest_round = site->visits;
            launched->newest_round = recording;
        }
        return true;
    }
    const struct first_launch *first =
        recording && recording != launched->latest
            ? bsearch(&recording, firsts->items, firsts->count, sizeof *first, by_recording)
            : NULL;
    launched->latest = recording;
    if (first && first->line != line) {
        uint64_t *oldest = &sites->items[first->line].launched.oldest_reused;
        *oldest = MIN(*oldest ?: recording, recording);
    }
    return false;
}

static int by_first_launch(const void *a, const void *b)
{
    return ORDER((*(struct call_site *const *)a)->launched.first, (*(struct call_site *const *)b)->launched.first);
}

bool find_start_up(call_site_list *sites, uint64_t launches)
{
    VECTOR(struct call_site *) lines = {0};
    FOR_EACH(site, sites) {
        if (site->launches)
            PUSH(&lines, site);
    }
    SORT(&lines, by_first_launch);
    size_t first_at_work = 0;
    while (first_at_work + 1 < lines.count && only_tries_graphs(lines.items[first_at_work]) &&
           is_used_later(lines.items[first_at_work]))
        first_at_work++;
    uint64_t work_begins = lines.count ? lines.items[first_at_work]->launched.first : 0;
    bool found = first_at_work && launches + 1 >= work_begins + TURNS_OF_A_LOOP;
    for (size_t i = 0; i < first_at_work; i++) {
        found &= lines.items[i]->launched.last < work_begins;
        lines.items[i]->launched.warms_up = true;
    }
    RELEASE(&lines);
    return found;
}
