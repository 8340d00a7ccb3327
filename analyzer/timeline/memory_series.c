#include "memory_series.h"

#include "spans.h"

series_list memory_series_for(const struct process *process, size_t limit)
{
    series_list all_series = {0};
    FOR_EACH_DEVICE(device, &process->ledger) {
        PUSH(&all_series, (struct memory_series){.device = device->index, .grain = 1});
    }
    FOR_EACH(series, &all_series) {
        series->limit = MAX(limit / all_series.count, LEAST_LIMIT);
    }
    return all_series;
}

void memory_series_release(series_list *all_series)
{
    FOR_EACH(series, all_series) {
        RELEASE(&series->levels);
    }
    RELEASE(all_series);
}

bool series_has_part(const struct memory_series *series, enum part part)
{
    FOR_EACH(level, &series->levels) {
        if (level->parts[part])
            return true;
    }
    return false;
}

/* A stretch that is followed by a pause keeps its last level too, or its peak would seem to last through the pause. */
static void merge(struct memory_series *series)
{
    struct level *levels = series->levels.items;
    struct mergeable range = mergeable_of(series->levels.count, series->limit);
    size_t kept = range.from, end;
    for (size_t start = range.from; start < range.to; start = end) {
        uint64_t stretch = levels[start].time / series->grain;
        size_t peak = start;
        for (end = start + 1; end < range.to && levels[end].time / series->grain == stretch; end++)
            peak = levels[end].in_use >= levels[peak].in_use ? end : peak;
        levels[kept++] = levels[peak];
        if (peak != end - 1 && (end == range.to || levels[end].time / series->grain > stretch + 1))
            levels[kept++] = levels[end - 1];
    }
    memmove(levels + kept, levels + range.to, (series->levels.count - range.to) * sizeof *levels);
    series->levels.count -= range.to - kept;
}

static void add_level(struct memory_series *series, const struct usage *usage)
{
    struct level level = {.time = MIN(usage->time, INT64_MAX), .in_use = usage->in_use};
    memcpy(level.parts, usage->parts, sizeof level.parts);
    if (series->levels.count && !memcmp(LAST(&series->levels).parts, level.parts, sizeof level.parts))
        return;
    PUSH(&series->levels, level);
    if (series->levels.count <= series->limit)
        return;
    for (merge(series); !has_room_to_spare(series->levels.count, series->limit); merge(series))
        series->grain *= 2;
}

static bool changes_memory(enum record_tag tag)
{
    return tag == TAG_tensor_alloc || tag == TAG_tensor_free || tag == TAG_allocate || tag == TAG_release ||
           tag == TAG_device_memory || tag == TAG_instantiate;
}

void memory_series_follow(series_list *all_series, const struct loader *loader, const struct record *record)
{
    if (!changes_memory(record->tag))
        return;
    const struct ledger *ledger = &loader->process->ledger;
    FOR_EACH(series, all_series) {
        if (!ledger->devices[series->device])
            continue;
        struct usage usage = ledger_usage(ledger, ledger->devices[series->device]);
        add_level(series, &usage);
    }
}
