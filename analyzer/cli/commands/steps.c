#include "choose.h"

#include "output/json/json_steps.h"
#include "output/text/text_steps.h"

#include <stdio.h>

static uint64_t steps_of(const struct process *process)
{
    return process->steps.step;
}

int command_steps(const struct options *options)
{
    const struct job *job = job_load(&options->operands, options->run);
    process_list chosen = choose_processes(job, options, options->all || options->json, steps_of);
    if (options->json) {
        print_steps_json(job, &chosen);
    } else {
        for (size_t i = 0; i < chosen.count; i++) {
            struct steps_view view = view_steps(chosen.items[i]);
            fputs(i ? "\n" : "", stdout);
            print_steps(&view, options->all);
            release_steps_view(&view);
        }
        print_left_out(job, &chosen);
    }
    RELEASE(&chosen);
    return STATUS_PASS;
}
