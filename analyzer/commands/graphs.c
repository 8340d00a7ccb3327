#include "options.h"

#include "output/json.h"
#include "output/text.h"
#include "rules/doubts.h"

static process_list choose_processes(const struct job *job, const struct options *options)
{
    process_list chosen = {0};
    bool only_the_busiest = options->rank == NO_LIMIT && !options->all && !options->json;
    FOR_EACH(process, &job->processes) {
        if (options->rank != NO_LIMIT && (uint64_t)(*process)->rank != options->rank)
            continue;
        if (!only_the_busiest || !chosen.count)
            PUSH(&chosen, *process);
        else if ((*process)->history.recordings.count > chosen.items[0]->history.recordings.count)
            chosen.items[0] = *process;
    }
    if (!chosen.count)
        fatal("there is no trace of rank %lu; the traces hold %s", options->rank, name_processes(&job->processes));
    return chosen;
}

int command_graphs(const struct options *options)
{
    const struct job *job = job_load(&options->operands, options->run);
    process_list chosen = choose_processes(job, options);
    if (options->json) {
        print_history_json(job, &chosen);
    } else {
        for (size_t i = 0; i < chosen.count; i++) {
            fputs(i ? "\n" : "", stdout);
            print_history(chosen.items[i], options->all);
        }
        if (chosen.count < job->processes.count)
            printf("\nThe traces hold %s; --rank N and --all show the others.\n", name_processes(&job->processes));
        if (notice_of_runs(job))
            printf("\n%s %s\n", styled(STYLE_CYAN, "notice:"), notice_of_runs(job));
    }
    RELEASE(&chosen);
    return STATUS_PASS;
}
