#include "job.h"

#include "read/inputs.h"
#include "runs.h"
#include "step_range.h"
#include "support/words.h"

#include <time.h>

enum { MAX_WORLD_SIZE = 1 << 20 };

const char *name_processes(const process_list *processes)
{
    number_list ranks = {0};
    FOR_EACH(process, processes) {
        if ((*process)->rank >= 0)
            PUSH(&ranks, (*process)->rank);
    }
    make_set(&ranks);
    const char *name = processes->count == 1             ? process_name(processes->items[0])
                       : ranks.count == processes->count ? as_ranges("rank", &ranks, 6)
                                                         : counted(processes->count, "process");
    RELEASE(&ranks);
    return name;
}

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

static int by_rank(const void *a, const void *b)
{
    const struct process *left = *(struct process *const *)a, *right = *(struct process *const *)b;
    return ORDER((unsigned long)left->rank, (unsigned long)right->rank)
               ?: ORDER(left->trace.header.start_us, right->trace.header.start_us);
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

/* Launchers and helpers that only ask about devices leave traces too. They are no part of the job's verdict. */
static process_list survey_all(const struct inputs *inputs)
{
    process_list all = {0}, relevant = {0};
    bool any_used_device = false;
    FOR_EACH(trace, &inputs->traces) {
        struct process *process = keep(sizeof *process);
        process->trace = *trace;
        process_survey(process);
        any_used_device |= process->used_device;
        PUSH(&all, process);
    }
    FOR_EACH(entry, &all) {
        const struct process *process = *entry;
        if (process->used_device || !any_used_device || process->trace.damage || process->failed_call)
            PUSH(&relevant, *entry);
    }
    RELEASE(&all);
    return relevant;
}

struct job *job_load(const string_list *paths, long run)
{
    struct job *job = keep(sizeof *job);
    struct inputs inputs = inputs_open(paths);
    process_list processes = survey_all(&inputs);
    run_list runs = split_into_runs(&processes);
    job->runs = runs.count;
    job->run = run == RUN_LATEST ? runs.count : run == RUN_ALL ? 0 : (size_t)run;
    job->ranks_were_chosen = !inputs.has_folder;
    if (job->run > job->runs)
        fatal("--run %ld: the traces hold only %s", run, counted(job->runs, "run"));
    for (size_t i = 0; i < runs.count; i++) {
        PUSH(&job->run_summaries, summarize_run(&runs.items[i]));
        FOR_EACH(process, &runs.items[i]) {
            if (!job->run || job->run == i + 1)
                PUSH(&job->processes, *process);
        }
        RELEASE(&runs.items[i]);
    }
    RELEASE(&runs);
    RELEASE(&processes);
    RELEASE(&inputs.traces);

    SORT(&job->processes, by_rank);
    require_step_range(&job->processes);
    FOR_EACH(process, &job->processes) {
        process_replay(*process);
        if ((*process)->trace.damage)
            complain("%s: %s", (*process)->trace.name, (*process)->trace.damage);
    }
    find_missing_ranks(job);
    return job;
}
