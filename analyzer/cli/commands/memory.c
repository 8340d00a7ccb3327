#include "choose.h"

#include "load/second_pass.h"
#include "output/json/json.h"
#include "output/text/text.h"

#include <stdio.h>

static view_list list_views(const process_list *processes, const struct options *options)
{
    view_list views = {0};
    FOR_EACH(process, processes) {
        const struct inventory *inventory = NULL;
        FOR_EACH_DEVICE(device, &(*process)->ledger) {
            /* Each device has a peak of its own; any other moment is the same for all. */
            if (options->at == WHEN_PEAK || (options->at != WHEN_UNSAID && !inventory))
                inventory = process_inventory(*process, choose_moment(*process, device, options));
            if (!device->by_time.count)
                continue;
            bool wants_roles = options->at == WHEN_UNSAID && (*process)->names.walks;
            PUSH(&views,
                 (struct device_view){
                     *process, device, inventory,
                     wants_roles ? process_inventory(*process, (struct moment){AT_POSITION, device->peak_position, 0})
                                 : NULL});
        }
    }
    return views;
}

int command_memory(const struct options *options)
{
    const struct job *job = job_load(&options->operands, options->run);
    process_list chosen = choose_processes(job, options, options->all || options->json, peak_memory_of);
    view_list views = list_views(&chosen, options);
    if (options->json) {
        print_memory_json(job, &views);
    } else {
        FOR_EACH(view, &views) {
            fputs(view == views.items ? "" : "\n", stdout);
            if (view->inventory)
                print_inventory(view->inventory, view->device, options->all);
            else
                print_memory(job, view->process, view->device, options->axis, options->all);
            if (view->at_peak)
                print_roles(view->at_peak, view->device->index, "tensors, with most in use", options->all);
        }
        if (!views.count)
            printf("%s allocated no device memory\n", name_processes(&chosen));
        print_left_out(job, &chosen);
    }
    RELEASE(&views);
    RELEASE(&chosen);
    return STATUS_PASS;
}
