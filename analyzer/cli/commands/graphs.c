#include "choose.h"

#include "output/json/json.h"
#include "output/text/text.h"

#include <stdio.h>

int command_graphs(const struct options *options)
{
    const struct job *job = job_load(&options->operands, options->run);
    process_list chosen = choose_processes(job, options, options->all || options->json, recordings_of);
    if (options->json) {
        print_history_json(job, &chosen);
    } else {
        for (size_t i = 0; i < chosen.count; i++) {
            fputs(i ? "\n" : "", stdout);
            print_history(chosen.items[i], options->all);
        }
        print_left_out(job, &chosen);
    }
    RELEASE(&chosen);
    return STATUS_PASS;
}
