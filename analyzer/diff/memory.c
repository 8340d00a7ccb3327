/* Memory by site: what grows, what is kept from step to step, and what is allocated in each. */
#include "difference.h"

#include "analysis/leaks.h"
#include "support/words.h"

#include <math.h>

enum measure { GROWS, KEEPS, ALLOCATES, MEASURES };

struct site_figures {
    uint64_t key;
    struct place place;
    struct amount amounts[MEASURES];
    struct series allocated;
    bool matched;
    UT_hash_handle hh;
};

struct sites {
    const struct process *process;
    struct site_figures *table;
    double totals[MEASURES];
};

/* Folders are left out, since they differ from one machine to another. */
static uint64_t key_of(struct place place)
{
    return mix(hash_string(base_name(place.file)), place.line ? place.line : hash_string(place.function));
}

static struct site_figures *figures_at(struct sites *sites, struct place place)
{
    uint64_t key = key_of(place);
    struct site_figures *figures = TABLE_FIND(sites->table, key);
    if (figures)
        return figures;
    if (!(figures = calloc(1, sizeof *figures)))
        fatal("out of memory");
    *figures = (struct site_figures){.key = key, .place = place};
    TABLE_ADD(sites->table, figures);
    return figures;
}

static void add_amount(struct sites *sites, struct site_figures *figures, enum measure measure, struct amount amount)
{
    figures->amounts[measure] = amount_sum(figures->amounts[measure], amount);
    sites->totals[measure] += amount.usual;
}

static void gather_growth(struct sites *sites)
{
    FOR_EACH_DEVICE(device, &sites->process->ledger) {
        struct leak leak = find_leak(sites->process, device);
        FOR_EACH(site, &leak.sites) {
            add_amount(sites, figures_at(sites, site->place), GROWS, exactly(site->bytes_per_step));
        }
        RELEASE(&leak.sites);
    }
}

static void gather_kept(struct sites *sites, bool by_steps)
{
    const struct growth *growth = &sites->process->growth;
    FOR_EACH(entry, &growth->all) {
        const struct holder *holder = *entry;
        struct amount kept = exactly((double)holder->bytes_at_last_work);
        if (by_steps) {
            kept = exactly((double)staircase_floor(&holder->stairs, growth->steps - growth->steps / 4));
            kept.high = (double)holder->stairs.highest;
        }
        if (kept.high > 0 && holder != growth->sums.items[holder->device])
            add_amount(sites, figures_at(sites, place_of_stack(sites->process, holder->stack, holder->context)), KEEPS,
                       kept);
    }
}

static void gather_allocated(struct sites *sites, const struct profile *profile)
{
    FOR_EACH_USE(use, profile->allocations)
    {
        series_add(&figures_at(sites, place_of_site(sites->process, use->site))->allocated, &use->bytes, 1);
    }
    FOR_EACH_USE(figures, sites->table)
    {
        add_amount(sites, figures, ALLOCATES, per_step(profile, &figures->allocated));
    }
}

static void release_sites(struct sites *sites)
{
    struct site_figures *figures = sites->table, *next;
    HASH_CLEAR(hh, sites->table);
    for (; figures; figures = next) {
        next = figures->hh.next;
        free(figures);
    }
}

static bool are_alike(struct amount a, struct amount b, enum measure measure)
{
    return !amounts_differ(a, b, measure == GROWS ? GROWTH_TOLERANCE : BYTES_TOLERANCE);
}

/* An edit moves the lines below it. So sites that agree are set aside first: those at the same line, then those in the
 * same function, and then any with exactly the same figure. */
enum likeness { SAME_LINE, SAME_FUNCTION, SAME_FIGURE, LIKENESSES };

static bool correspond(const struct site_figures *a, const struct site_figures *b, enum measure measure,
                       enum likeness likeness)
{
    if (likeness == SAME_FIGURE)
        return a->amounts[measure].usual == b->amounts[measure].usual;
    return (likeness == SAME_LINE ? a->key == b->key : !strcmp(a->place.function, b->place.function)) &&
           are_alike(a->amounts[measure], b->amounts[measure], measure);
}

static void set_aside_alike(const struct sites sites[SIDES], enum measure measure)
{
    FOR_EACH_SIDE(side)
    {
        FOR_EACH_USE(figures, sites[side].table)
        {
            /* How much a growing site holds depends on the length of the run. */
            figures->matched =
                figures->amounts[measure].high == 0 || (measure == KEEPS && figures->amounts[GROWS].usual > 0);
        }
    }
    for (enum likeness likeness = 0; likeness < LIKENESSES; likeness++) {
        FOR_EACH_USE(a, sites[SIDE_A].table)
        {
            for (struct site_figures *b = sites[SIDE_B].table; b && !a->matched; b = b->hh.next)
                if (!b->matched && correspond(a, b, measure, likeness))
                    a->matched = b->matched = true;
        }
    }
}

static void add_site_change(struct difference *difference, const struct sites *sites,
                            const struct site_figures *figures, enum measure measure,
                            const struct amount amounts[SIDES])
{
    static const char *const verbs[] = {"grows at", "kept from", "allocated at"};
    const char *subject = format("%s %s", verbs[measure], place_name(figures->place));
    const char *source = source_line(sites->process, figures->place);
    struct contrast *change =
        add_figures(difference, source ? format("%s  %s", subject, source) : subject, amounts, spell_bytes);
    change->detail = figures->place.file;
}

static void compare_sites(struct difference *difference, const struct sites sites[SIDES], enum measure measure)
{
    set_aside_alike(sites, measure);
    double least = SHARE_THAT_MATTERS * MAX(sites[SIDE_A].totals[measure], sites[SIDE_B].totals[measure]);
    const enum side sides[] = {SIDE_B, SIDE_A}; /* a line is quoted from the newer program */
    for (const enum side *side = sides; side < sides + SIDES; side++) {
        FOR_EACH_USE(figures, sites[*side].table)
        {
            struct site_figures *other = TABLE_FIND(sites[!*side].table, figures->key);
            if (figures->matched || (other && measure == KEEPS && other->amounts[GROWS].usual > 0))
                continue;
            struct amount amounts[SIDES] = {0};
            amounts[*side] = figures->amounts[measure];
            if (other && !other->matched) {
                amounts[!*side] = other->amounts[measure];
                other->matched = true;
            }
            if (!are_alike(amounts[SIDE_A], amounts[SIDE_B], measure) &&
                fabs(amounts[SIDE_A].usual - amounts[SIDE_B].usual) >= least)
                add_site_change(difference, &sites[*side], figures, measure, amounts);
        }
    }
}

static void compare_total(struct difference *difference, const char *subject, struct amount a, struct amount b)
{
    if (!are_alike(a, b, KEEPS))
        add_figures(difference, subject, (struct amount[]){a, b}, spell_bytes)->weight = INFINITY;
}

static const char *summarize_growth(const struct sites sites[SIDES])
{
    double a = sites[SIDE_A].totals[GROWS], b = sites[SIDE_B].totals[GROWS];
    if (a > 0 && b > 0)
        return format("memory grows by %s a step in A, and by %s in B", spell_bytes(a), spell_bytes(b));
    return format("memory leaks only in %s, by %s a step", a > 0 ? "A" : "B", spell_bytes(a + b));
}

void compare_memory(difference_list *list, const struct profile pair[SIDES])
{
    const struct profile *a = &pair[SIDE_A], *b = &pair[SIDE_B];
    uint64_t steps = MIN(a->process->growth.steps, b->process->growth.steps);
    struct sites sites[SIDES];
    FOR_EACH_SIDE(side)
    {
        sites[side] = (struct sites){.process = pair[side].process};
        gather_growth(&sites[side]);
        gather_kept(&sites[side], steps >= STEPS_FOR_FLOORS);
        gather_allocated(&sites[side], &pair[side]);
    }
    struct difference growth = {.topic = TOPIC_GROWTH}, memory = {.topic = TOPIC_MEMORY};
    if (steps >= STEPS_TO_JUDGE_GROWTH - 1)
        compare_sites(&growth, sites, GROWS);
    growth.headline = growth.changes.count ? summarize_growth(sites) : NULL;
    compare_sites(&memory, sites, KEEPS);
    compare_sites(&memory, sites, ALLOCATES);
    /* A replay allocates nothing, so a peak with graphs and one without are not alike. */
    if (sites[SIDE_A].totals[GROWS] == 0 && sites[SIDE_B].totals[GROWS] == 0 && !a->graphs == !b->graphs)
        compare_total(&memory, "allocated at the peak", per_step(a, &a->peak_bytes), per_step(b, &b->peak_bytes));
    /* Pools alone are no sign of a change: a run with a cold compiler cache autotunes in them. */
    if (list->count || memory.changes.count)
        compare_total(&memory, "graph pools", per_step(a, &a->pool_bytes), per_step(b, &b->pool_bytes));
    add_difference(list, growth);
    add_difference(list, memory);
    release_sites(&sites[SIDE_A]);
    release_sites(&sites[SIDE_B]);
}
