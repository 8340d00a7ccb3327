#include "text.h"

#include "analysis/leaks.h"
#include "analysis/sharing.h"
#include "chart.h"
#include "columns.h"
#include "support/words.h"
#include "terminal.h"

#include <stdio.h>

enum { MOST_POOLS = 12, MOST_SITES = 20, STEPS_FOR_A_CHART = 8 };

static void print_heading(const struct process *process, const struct device *device, const char *moment)
{
    const char *name = process_property(process, format("device.%lu.name", device->index));
    printf("%s: %s, %s%s\n\n", styled(STYLE_BOLD, format("%s, device %lu", process_name(process), device->index)),
           name ? name : "unknown", as_bytes(device_capacity(process, device)), moment);
}

static const char *moment_of(const struct usage *usage)
{
    return usage->step ? format("step %s, %s", as_number(usage->step), as_duration(usage->time))
                       : as_duration(usage->time);
}

enum { MOST_MOMENTS = 3 };

struct moments {
    size_t count;
    const struct usage *usages[MOST_MOMENTS];
    const char *titles[MOST_MOMENTS];
};

static void add_figures(struct columns *table, const char *name, const uint64_t figures[MOST_MOMENTS])
{
    if (figures[0] || figures[1] || figures[2])
        ADD_ROW(table, name, as_bytes(figures[0]), as_bytes(figures[1]), as_bytes(figures[2]));
}

/* `figure` is an expression of `usage`. */
#define ADD_FIGURES(name, figure) \
    do { \
        uint64_t figures[MOST_MOMENTS] = {0}; \
        for (size_t i = 0; i < moments.count; i++) { \
            const struct usage *usage = moments.usages[i]; \
            figures[i] = (figure); \
        } \
        add_figures(&table, name, figures); \
    } while (0)

static void print_parts(const struct ledger *ledger, struct moments moments)
{
    struct columns table = {.alignment = format("l%.*s", (int)moments.count, "rrr")};
    ADD_ROW(&table, "", moments.titles[0], moments.titles[1], moments.titles[2]);
    for (enum part part = 0; part < PART_COUNT; part++) {
        const char *name = part == PART_REST ? "rest (context, code, other processes)" : part_name(ledger, part);
        ADD_FIGURES(format("%c %s", part_symbol(part), name), usage->parts[part]);
    }
    ADD_FIGURES("= used on the device", usage_total(usage));
    ADD_FIGURES("PyTorch's allocated", usage->allocated);
    ADD_FIGURES("PyTorch's reserved", moments.usages[0]->allocated ? usage->reserved : 0);
    ADD_FIGURES("managed, on either side", usage->managed);
    ADD_FIGURES("imported from other processes", usage->imported);
    ADD_FIGURES("host: pinned", usage->pinned);
    ADD_FIGURES("host: executables", usage->executables_on_host);
    columns_print(&table);
}

/* Caches and code can go on growing after the most was in use, and then neither moment is simply the peak. */
static struct moments moments_of(const struct device *device)
{
    const struct usage *peak = &device->peak, *fullest = &device->fullest;
    if (usage_total(fullest) <= usage_total(peak))
        return (struct moments){2, {peak, &device->final}, {format("peak (%s)", moment_of(peak)), "end"}};
    return (struct moments){
        3,
        {peak, fullest, &device->final},
        {format("most in use (%s)", moment_of(peak)), format("fullest (%s)", moment_of(fullest)), "end"}};
}

static void add_pool(struct columns *table, const struct process *process, const struct pool *pool)
{
    number_list recordings = {0};
    const struct pool_growth *largest = NULL;
    bool in_warm_up = false;
    FOR_EACH(growth, &process->pools.growth) {
        if (pool_root(growth->pool) != pool)
            continue;
        in_warm_up |= !growth->capture;
        if (growth->recording)
            PUSH(&recordings, growth->recording);
        largest = largest && largest->bytes >= growth->bytes ? largest : growth;
    }
    make_set(&recordings);
    ADD_ROW(table, as_number(pool->number), as_bytes(pool->peak_bytes),
            format("%s%s%s", in_warm_up ? "warm-up" : "", in_warm_up && recordings.count ? ", " : "",
                   recordings.count ? as_ranges("recording", &recordings, 5) : ""),
            largest ? place_name(place_of_stack(process, largest->stack, largest->context)) : "");
    RELEASE(&recordings);
}

static int by_peak(const void *a, const void *b)
{
    const struct pool *left = *(const struct pool *const *)a, *right = *(const struct pool *const *)b;
    return ORDER(right->peak_bytes, left->peak_bytes) ?: ORDER(left->number, right->number);
}

static void print_pools(const struct process *process, const struct device *device, bool everything)
{
    VECTOR(const struct pool *) pools = {0};
    FOR_EACH(pool, &process->pools.all) {
        if (!(*pool)->merged_into && (*pool)->device == device->index)
            PUSH(&pools, *pool);
    }
    if (!pools.count)
        return;
    SORT(&pools, by_peak);
    size_t shown = everything ? pools.count : MIN(pools.count, MOST_POOLS);
    struct columns table = {.alignment = "rrll"};
    ADD_ROW(&table, "graph pool", "peak", "grown by", "site");
    for (size_t i = 0; i < shown; i++)
        add_pool(&table, process, pools.items[i]);
    if (shown < pools.count)
        ADD_ROW(&table, format("... %s more; --all lists them", as_number(pools.count - shown)));
    putchar('\n');
    columns_print(&table);
    RELEASE(&pools);
}

static void print_remarks(const struct job *job, const struct process *process, const struct device *device)
{
    struct leak leak = find_leak(process, device);
    const char *sharing = describe_sharing(find_sharing(job, process, device));
    if (leak.sites.count || sharing || !device->sample.total)
        putchar('\n');
    for (size_t i = 0; i < MIN(leak.sites.count, 3); i++)
        printf("  grows by %s a step: %s\n", as_bytes(llround(leak.sites.items[i].bytes_per_step)),
               place_name(leak.sites.items[i].place));
    RELEASE(&leak.sites);
    if (sharing)
        printf("  %s\n", sharing);
    if (!device->sample.total)
        puts("  the driver gave no figure for this device, so the rest is unknown");
}

void print_memory(const struct job *job, const struct process *process, const struct device *device, enum axis axis,
                  bool everything)
{
    print_heading(process, device, "");
    print_chart(device, axis == AXIS_AUTO ? process->steps.step >= STEPS_FOR_A_CHART : axis == AXIS_STEPS);
    putchar('\n');
    print_parts(&process->ledger, moments_of(device));
    print_pools(process, device, everything);
    print_remarks(job, process, device);
}

static void print_sites(const struct inventory *inventory, uint64_t device, bool everything)
{
    const struct process *process = inventory->process;
    site_list sites = inventory_sites(inventory, device);
    size_t shown = everything ? sites.count : MIN(sites.count, MOST_SITES);
    struct columns table = {.alignment = "rrrll"};
    ADD_ROW(&table, "alive", "blocks", "from steps", "in", "allocated at");
    for (const struct site_total *site = sites.items; site && site < sites.items + shown; site++) {
        struct place place = place_of_stack(process, site->example.stack, site->example.context);
        const char *source = source_line(process, place), *range = site->example.range;
        const char *name = range ? format("%s [%s]", place_name(place), range) : place_name(place);
        if (site->name)
            name = format("%s, held by %s", name, site->name->path->text);
        ADD_ROW(&table, as_bytes(site->bytes), as_number(site->blocks),
                site->first_step == site->last_step ? format("%lu", site->first_step)
                                                    : format("%lu-%lu", site->first_step, site->last_step),
                part_name(&process->ledger, site->example.part), source ? format("%s  %s", name, source) : name);
    }
    if (shown < sites.count)
        ADD_ROW(&table, format("... %s more; --all lists them", as_number(sites.count - shown)));
    if (sites.count)
        putchar('\n');
    table.cells.count *= sites.count > 0;
    columns_print(&table);
    RELEASE(&sites);
}

void print_inventory(const struct inventory *inventory, const struct device *device, bool everything)
{
    const struct usage *usage = &inventory->usage[device->index];
    print_heading(inventory->process, device, format("; at %s", moment_of(usage)));
    print_parts(&inventory->process->ledger, (struct moments){1, {usage}, {"size"}});
    print_roles(inventory, device->index, "tensors", everything);
    print_sites(inventory, device->index, everything);
    struct free_space space = inventory_free_space(inventory, device->index);
    if (space.bytes)
        printf("\n  cached and free: %s in %s; the largest is %s, so fragmentation is %s. empty_cache() can free %s\n",
               as_bytes(space.bytes), counted(space.blocks, "block"), as_bytes(space.largest),
               as_percent(space.bytes - space.largest, space.bytes), as_bytes(space.in_empty_segments));
}
