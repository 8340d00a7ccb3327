#include "runs.h"

/* Processes of one run agree on all of these. */
static const char *const identifying_properties[] = {
    "env.GRAPHWATCH_RUN",
    "env.SLURM_JOB_ID",
    "env.SLURM_RESTART_COUNT",
    "env.TORCHELASTIC_RUN_ID",
    "env.TORCHELASTIC_RESTART_COUNT",
};

static bool agree_on(const struct process *a, const struct process *b, const char *key)
{
    const char *left = process_property(a, key), *right = process_property(b, key);
    return left && right ? !strcmp(left, right) : left == right;
}

static bool same_launch(const struct process *a, const struct process *b)
{
    if (!a->properties.count || !b->properties.count) /* too damaged to say */
        return true;
    /* Each node of a job may have a `graphwatch run` of its own. */
    for (size_t i = agree_on(a, b, "host") ? 0 : 1; i < COUNT_OF(identifying_properties); i++)
        if (!agree_on(a, b, identifying_properties[i]))
            return false;
    return a->world_size < 0 || b->world_size < 0 ||
           (a->world_size == b->world_size && agree_on(a, b, "env.MASTER_ADDR") && agree_on(a, b, "env.MASTER_PORT"));
}

/* Ranks make one run until a rank comes again. Other processes do if they lived at the same time, or if one
 * `graphwatch run` started them. */
static bool continues(const struct process *process, const process_list *run)
{
    if (!process->properties.count || !run->items[0]->properties.count)
        return true;
    bool overlaps = false, rank_repeats = false;
    FOR_EACH(entry, run) {
        const struct process *member = *entry;
        bool alive =
            member->trace.running || member->trace.header.start_us + member->duration >= process->trace.header.start_us;
        overlaps |= alive;
        rank_repeats |= member->rank == process->rank && !alive;
    }
    if (process->rank >= 0 && run->items[0]->rank >= 0)
        return !rank_repeats;
    return overlaps || (process_property(process, "env.GRAPHWATCH_RUN") && agree_on(process, run->items[0], "host"));
}

static int by_start(const void *a, const void *b)
{
    return ORDER((*(struct process *const *)a)->trace.header.start_us,
                 (*(struct process *const *)b)->trace.header.start_us);
}

run_list split_into_runs(process_list *processes)
{
    run_list runs = {0};
    SORT(processes, by_start);
    FOR_EACH(process, processes) {
        size_t run = runs.count;
        /* Only the latest run of a launch can still be joined. */
        while (run && !same_launch(*process, runs.items[run - 1].items[0]))
            run--;
        if (!run || !continues(*process, &runs.items[run - 1])) {
            EXTEND(&runs, runs.count + 1);
            run = runs.count;
        }
        PUSH(&runs.items[run - 1], *process);
    }
    return runs;
}
