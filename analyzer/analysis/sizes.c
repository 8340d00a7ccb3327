#include "sizes.h"

static int by_size(const void *a, const void *b)
{
    const struct captured_size *left = ((const struct size_total *)a)->size,
                               *right = ((const struct size_total *)b)->size;
    return strcmp(left->name, right->name) ?: ORDER(left->value, right->value);
}

/* vLLM captures some sizes once more beforehand, to measure them, and throws those graphs away. */
static bool counts(const struct process *process, const struct recording *recording)
{
    return recording && recording->size && (recording->launches || is_alive_at_end(process, recording));
}

size_total_list totals_by_size(const struct process *process)
{
    size_total_list totals = {0};
    if (HASH_COUNT(process->history.sizes) < 2)
        return totals;
    for (const struct captured_size *size = process->history.sizes; size; size = size->hh.next)
        PUSH(&totals, (struct size_total){.size = size});
    FOR_EACH(recording, &process->history.recordings) {
        if (!counts(process, *recording))
            continue;
        struct size_total *total = &totals.items[(*recording)->size->index];
        total->graphs++;
        total->replays += (*recording)->launches;
        total->executable_bytes += is_alive_at_end(process, *recording) ? (*recording)->device_bytes : 0;
    }
    FOR_EACH(growth, &process->pools.growth) {
        const struct recording *recording = history_find(&process->history, growth->recording);
        if (counts(process, recording))
            totals.items[recording->size->index].pool_bytes += growth->bytes;
    }
    SORT(&totals, by_size);
    return totals;
}
