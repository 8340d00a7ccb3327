#include "runs.h"

/* Processes of one run agree on all of these. */
static const char *const identifying_properties[] = {
    "env.GRAPHWATCH_RUN",
    "env.SLURM_JOB_ID",
    "env.SLURM_RESTART_COUNT",
    "env.TORCHELASTIC_RUN_ID",
    "env.TORCHELASTIC_RESTART_COUNT",
};

struct numbered {
    uint64_t key, number;
    UT_hash_handle hh;
};

struct sorting {
    run_list runs;
    struct numbered *run_by_communicator, *latest_by_run_and_rank;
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

static bool is_alive_at_start_of(const struct process *member, const struct process *process)
{
    return member->trace.running ||
           member->trace.header.start_us + process_lifetime(member) >= process->trace.header.start_us;
}

/* Whether a process of the run, by a clock that can be trusted, lived through most of this one's life. */
static bool is_outlived(const struct process *process, const process_list *run)
{
    FOR_EACH(member, run) {
        if (process_end(*member) > process->trace.header.start_us + process_lifetime(process) / 2 &&
            agree_on(*member, process, "host"))
            return true;
    }
    return false;
}

static bool have_one_parent(const struct process *a, const struct process *b)
{
    return a->is_worker && b->is_worker && process_property(a, "parent.started") && agree_on(a, b, "parent.started") &&
           agree_on(a, b, "parent") && agree_on(a, b, "host");
}

static uint64_t *latest_of_rank(struct sorting *sorting, size_t run, long rank)
{
    return &TABLE_ENSURE(sorting->latest_by_run_and_rank, mix(mix(0, run), rank))->number;
}

/* Ranks make one run until a rank comes again, unless it alone was restarted while the rest ran on. Other processes
 * make one if they lived at the same time, or if one parent or one `graphwatch run` started them. */
static bool continues(struct sorting *sorting, const struct process *process, size_t number)
{
    const process_list *run = &sorting->runs.items[number - 1];
    if (!process->properties.count || !run->items[0]->properties.count)
        return true;
    if (process->rank >= 0 && run->items[0]->rank >= 0) {
        uint64_t earlier = *latest_of_rank(sorting, number, process->rank);
        return !earlier || is_alive_at_start_of(run->items[earlier - 1], process) || is_outlived(process, run);
    }
    bool overlaps = false;
    FOR_EACH(member, run) {
        overlaps |= is_alive_at_start_of(*member, process) || have_one_parent(*member, process);
    }
    return overlaps || (process_property(process, "env.GRAPHWATCH_RUN") && agree_on(process, run->items[0], "host"));
}

/* Processes that share a communicator are of one run, whatever their clocks say. NCCL_COMM_ID gives every run the same
 * identities, though. */
static bool has_own_identities(const struct process *process)
{
    return !process_property(process, "env.NCCL_COMM_ID");
}

static size_t run_of(struct sorting *sorting, const struct process *process)
{
    for (size_t i = 0; has_own_identities(process) && i < process->nccl.identities.count; i++) {
        const struct numbered *known = TABLE_FIND(sorting->run_by_communicator, process->nccl.identities.items[i]);
        if (known)
            return known->number;
    }
    size_t run = sorting->runs.count;
    /* Only the latest run of a launch can still be joined. */
    while (run && !same_launch(process, sorting->runs.items[run - 1].items[0]))
        run--;
    return run && continues(sorting, process, run) ? run : 0;
}

static int by_start(const void *a, const void *b)
{
    return ORDER((*(struct process *const *)a)->trace.header.start_us,
                 (*(struct process *const *)b)->trace.header.start_us);
}

run_list split_into_runs(process_list *processes)
{
    struct sorting sorting = {0};
    SORT(processes, by_start);
    FOR_EACH(process, processes) {
        size_t run = run_of(&sorting, *process);
        if (!run)
            EXTEND(&sorting.runs, run = sorting.runs.count + 1);
        PUSH(&sorting.runs.items[run - 1], *process);
        *latest_of_rank(&sorting, run, (*process)->rank) = sorting.runs.items[run - 1].count;
        FOR_EACH(identity, &(*process)->nccl.identities) {
            struct numbered *known = TABLE_ENSURE(sorting.run_by_communicator, *identity);
            known->number = known->number ?: run;
        }
    }
    HASH_CLEAR(hh, sorting.run_by_communicator);
    HASH_CLEAR(hh, sorting.latest_by_run_and_rank);
    return sorting.runs;
}

/* torchrun counts the restarts after a failure, but not those for a node that joins or leaves. */
static bool restarts(const struct process *later, const struct process *earlier)
{
    const char *count = process_property(later, "env.TORCHELASTIC_RESTART_COUNT");
    if (!count || !agree_on(later, earlier, "env.TORCHELASTIC_RUN_ID"))
        return false;
    bool has_same_agent = process_property(later, "parent.started") && agree_on(later, earlier, "parent.started") &&
                          agree_on(later, earlier, "parent") && agree_on(later, earlier, "host");
    return has_same_agent || strtol(count, NULL, 10) >
                                 strtol(process_property(earlier, "env.TORCHELASTIC_RESTART_COUNT") ?: count, NULL, 10);
}

/* A script may run torchrun twice, with the same id. Only an attempt that failed is restarted. */
bool run_was_restarted(const run_list *runs, size_t index)
{
    bool failed = false;
    FOR_EACH(process, &runs->items[index]) {
        failed |= (*process)->trace.header.ending != ENDING_EXIT || process_died(*process);
    }
    for (size_t later = index + 1; failed && later < runs->count; later++)
        if (restarts(runs->items[later].items[0], runs->items[index].items[0]))
            return true;
    return false;
}
