#include "load_job.h"

#include "first_pass.h"
#include "model/code/frameworks.h"
#include "model/job/family.h"
#include "model/job/ranks.h"
#include "model/job/runs.h"
#include "second_pass.h"
#include "step_range.h"
#include "support/parallel.h"
#include "support/progress.h"
#include "support/words.h"

#include <time.h>

enum { MAX_WORLD_SIZE = 1 << 20 };

static const char *summarize_run(const process_list *run)
{
    const struct process *first = run->items[0];
    time_t start = first->trace.header.start_us / 1000000;
    struct tm local;
    char date[32] = "";
    if (localtime_r(&start, &local))
        strftime(date, sizeof date, "%F %T", &local);
    return format("%s, %s", date, name_processes(run));
}

static void find_missing_ranks(struct job *job)
{
    long world_size = 0;
    FOR_EACH(process, &job->processes) {
        world_size = MAX(world_size, MIN((*process)->world_size, MAX_WORLD_SIZE));
        job->ranks_were_chosen |= process_property(*process, "env.GRAPHWATCH_RANKS") != NULL;
    }
    size_t at = 0;
    for (long rank = 0; rank < world_size; rank++) {
        while (at < job->processes.count && job->processes.items[at]->rank < rank)
            at++;
        if (at == job->processes.count || job->processes.items[at]->rank != rank)
            PUSH(&job->missing_ranks, rank);
    }
}

static void find_restarted_ranks(struct job *job)
{
    for (size_t i = 1; job->run && i < job->processes.count; i++) {
        const struct process *before = job->processes.items[i - 1], *after = job->processes.items[i];
        if (after->rank >= 0 && after->rank == before->rank && before->nccl.identities.count &&
            after->nccl.identities.count && !lived_beside(before, after))
            PUSH(&job->restarted_ranks, after->rank);
    }
    make_set(&job->restarted_ranks);
}

static void first_pass_of_one(void *processes, size_t index)
{
    load_first_pass(((process_list *)processes)->items[index]);
}

static int by_number(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* With no steps to go by, it is what was in use as the process did its last work. */
static uint64_t steady_bytes_of(const struct process *process, const struct device *device)
{
    const struct usage_history *steps = &device->by_step, *times = &device->by_time;
    if (steps->count <= 2)
        return times->count ? times->points[MIN(process->nccl.last_work.time / times->stride, times->count - 1)].in_use
                            : 0;
    uint64_t in_use[USAGE_POINTS];
    for (size_t i = 0; i < steps->count; i++)
        in_use[i] = steps->points[i].in_use;
    qsort(in_use, steps->count, sizeof *in_use, by_number);
    return in_use[steps->count / 2];
}

/* A loop that is last seen as the dropped part begins did not end there. */
static number_list list_loop_ends(const struct process *process)
{
    const struct dropped_part *dropped = &process->dropped;
    number_list ends = {0};
    FOR_EACH(end, &dropped->loop_ends) {
        PUSH(&ends, *end);
    }
    FOR_EACH(site, &process->steps.sites) {
        if (site->loop_ended &&
            !(dropped->exists && site->loop_ended + 1 >= dropped->first_step && site->loop_ended < dropped->last_step))
            PUSH(&ends, site->loop_ended);
    }
    make_set(&ends);
    return ends;
}

static void second_pass_of_one(void *processes, size_t index)
{
    struct process *process = ((process_list *)processes)->items[index];
    if (process->is_summary)
        return;
    load_second_pass(process);
    process->digest.kernels = count_kernels(&process->bodies);
    FOR_EACH(frame, &process->symbols.frames) {
        process->digest.autotuned |= frame->defined && file_has_trait(frame->file, FRAME_AUTOTUNER);
    }
    process->digest.loop_ends = list_loop_ends(process);
    process->digest.steps_from = steps_source(&process->steps);
    FOR_EACH_DEVICE(device, &process->ledger) {
        process->digest.steady_bytes += steady_bytes_of(process, device);
    }
}

struct known_process {
    uint64_t key;
    size_t number; /* in the list, from 1 */
    UT_hash_handle hh;
};

/* A copy may have been taken while the process ran, or been damaged on its way. */
static bool tells_more(const struct process *a, const struct process *b)
{
    return (ORDER(b->is_summary, a->is_summary) ?: ORDER(!a->trace.damage, !b->trace.damage)
            ?: ORDER(a->trace.header.ending, b->trace.header.ending) ?: ORDER(a->trace.running, b->trace.running)
            ?: ORDER(a->events, b->events) ?: ORDER(process_lifetime(a), process_lifetime(b))) > 0;
}

/* A folder may hold a process's trace, copies of it, and summaries. */
static void take_once(process_list *processes, struct known_process **known, struct process *process)
{
    uint64_t host = hash_string(process_property(process, "host") ?: "");
    uint64_t rank = hash_string(process_property(process, "rank") ?: "");
    struct known_process *entry =
        TABLE_ENSURE(*known, mix(mix(mix(host, rank), process->trace.header.start_us), process->trace.header.pid));
    if (!entry->number)
        EXTEND(processes, entry->number = processes->count + 1);
    struct process **taken = &processes->items[entry->number - 1];
    if (!*taken || tells_more(process, *taken))
        *taken = process;
}

/* Launchers and helpers that only ask about devices leave traces too. They are no part of the job's verdict. */
static process_list first_pass_of_all(const struct inputs *inputs, const process_list *summarized)
{
    process_list traced = {0}, all = {0}, relevant = {0};
    struct known_process *known = NULL;
    FOR_EACH(trace, &inputs->traces) {
        PUSH(&traced, keep(sizeof(struct process)));
        LAST(&traced)->trace = *trace;
    }
    in_parallel(traced.count, first_pass_of_one, &traced);
    FOR_EACH(process, &traced) {
        take_once(&all, &known, *process);
    }
    FOR_EACH(process, summarized) {
        take_once(&all, &known, *process);
    }
    bool any_used_device = false;
    FOR_EACH(process, &all) {
        any_used_device |= (*process)->used_device;
    }
    FOR_EACH(entry, &all) {
        const struct process *process = *entry;
        if (process->used_device || !any_used_device || process->trace.damage || process->failed_call)
            PUSH(&relevant, *entry);
    }
    note_parents(&all);
    settle_ranks(&relevant);
    HASH_CLEAR(hh, known);
    RELEASE(&traced);
    RELEASE(&all);
    return relevant;
}

static void choose_run(struct job *job, process_list *processes, long run)
{
    run_list runs = split_into_runs(processes);
    job->runs = runs.count;
    job->run = run == RUN_LATEST ? runs.count : (size_t)MAX(run, 0);
    if (job->run > job->runs)
        fatal("--run %ld: the traces hold only %s", run, counted(job->runs, "run"));
    for (size_t i = 0; i < runs.count; i++) {
        PUSH(&job->run_summaries, summarize_run(&runs.items[i]));
        bool is_left_out = run == RUN_ALL_BUT_RESTARTED && run_was_restarted(&runs, i);
        job->attempts_left_out += is_left_out;
        FOR_EACH(process, &runs.items[i]) {
            (*process)->run = !is_left_out && (!job->run || job->run == i + 1) ? i + 1 : 0;
            if ((*process)->run)
                PUSH(&job->processes, *process);
        }
        RELEASE(&runs.items[i]);
    }
    RELEASE(&runs);
    SORT(&job->processes, process_order);
}

struct job *job_load_inputs(struct inputs inputs, const process_list *summarized, long run)
{
    struct job *job = keep(sizeof *job);
    uint64_t bytes = 0;
    FOR_EACH(trace, &inputs.traces) {
        bytes += trace->size;
    }
    progress_begin(2 * bytes);
    process_list processes = first_pass_of_all(&inputs, summarized);
    job->ranks_were_chosen = !inputs.has_folder;
    choose_run(job, &processes, run);
    RELEASE(&processes);
    RELEASE(&inputs.traces);
    RELEASE(&inputs.summaries);
    if (!summarized->count)
        require_step_range(&job->processes);
    in_parallel(job->processes.count, second_pass_of_one, &job->processes);
    progress_end();

    FOR_EACH(process, &job->processes) {
        if ((*process)->trace.damage)
            complain("%s: %s", (*process)->trace.name, (*process)->trace.damage);
    }
    find_missing_ranks(job);
    find_restarted_ranks(job);
    job->communicators = match_communicators(job->processes.items, job->processes.count);
    return job;
}

struct job *job_load(const string_list *paths, long run)
{
    return job_load_inputs(inputs_open(paths), &(process_list){0}, run);
}
