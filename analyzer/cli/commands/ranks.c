#include "commands.h"

#include "output/json/json.h"
#include "output/text/text_ranks.h"
#include "summary/merge.h"

int command_ranks(const struct options *options)
{
    const struct job *job = job_load_or_merge(&options->operands, options->run);
    struct ranks_view view = {.job = job, .everything = options->all};
    FOR_EACH(process, &job->processes) {
        if ((uint64_t)MAX((*process)->rank, 0) == options->rank)
            view.chosen = *process;
    }
    if (options->rank != NO_LIMIT && !view.chosen)
        fatal("there is no trace of rank %lu; the traces hold %s", options->rank, name_processes(&job->processes));
    if (options->json)
        print_ranks_json(&view);
    else
        print_ranks(&view);
    return STATUS_PASS;
}
