#include "choose.h"

#include "analysis/shortage.h"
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
            bool is_whole_run = options->at == WHEN_UNSAID;
            PUSH(&views, (struct device_view){*process, device, inventory,
                                              is_whole_run ? inventory_at_peak(*process, device) : NULL,
                                              is_whole_run ? inventory_at_failure(*process, device) : NULL});
        }
    }
    return views;
}

static void print_view(const struct job *job, const struct device_view *view, const struct options *options)
{
    uint64_t device = view->device->index;
    if (view->inventory) {
        print_inventory(view->inventory, view->device, options->all);
        print_segments(view->inventory, device, NULL, "segments", options->all);
    } else {
        print_memory(job, view->process, view->device, options->axis, options->all);
    }
    if (view->at_peak) {
        print_roles(view->at_peak, device, "tensors, with most in use", options->all);
        print_segments(view->at_peak, device, NULL, "segments, with most in use", options->all);
    }
    if (view->at_failure)
        print_segments(view->at_failure, device, &view->at_failure->process->out_of_memory,
                       "segments, when memory ran out", options->all);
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
            print_view(job, view, options);
        }
        if (!views.count)
            printf("%s allocated no device memory\n", name_processes(&chosen));
        print_left_out(job, &chosen);
    }
    RELEASE(&views);
    RELEASE(&chosen);
    return STATUS_PASS;
}
