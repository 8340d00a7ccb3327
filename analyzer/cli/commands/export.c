#include "choose.h"
#include "verdict.h"

#include "load/second_pass.h"
#include "output/perfetto/perfetto.h"
#include "output/snapshot/torch_snapshot.h"
#include "support/words.h"

/* Between this many and twice as many are kept: PyTorch's viewer slows to a halt on millions. */
enum { EVENTS_KEPT = 50000 };

static const struct device *fullest_device(const struct process *process)
{
    const struct device *fullest = NULL;
    FOR_EACH_DEVICE(device, &process->ledger) {
        fullest = fullest && fullest->peak.in_use >= device->peak.in_use ? fullest : device;
    }
    return fullest;
}

static void export_snapshot(const struct job *job, const struct options *options, const char *path)
{
    process_list chosen = choose_processes(job, options, false, peak_memory_of);
    const struct process *process = chosen.items[0];
    if (!process->has_tensors || !fullest_device(process))
        fatal("%s did not use PyTorch's caching allocator, so it has no such snapshot; try graphwatch memory --at end",
              process_name(process));
    struct moment moment = choose_moment(process, fullest_device(process), options);
    moment.events_wanted = EVENTS_KEPT;
    const struct inventory *inventory = process_inventory(process, moment);

    FILE *file = open_report(path, "wbe");
    write_torch_snapshot(file, inventory);
    close_report(file, path);
    printf("%s: %s of %s, and the %s before. Open it at https://pytorch.org/memory_viz\n",
           printable(path, strlen(path)), counted(inventory->segments.count, "segment"), process_name(process),
           counted(inventory->events.count, "event"));
    print_left_out(job, &chosen);
    RELEASE(&chosen);
}

static void export_perfetto(const struct job *job, const struct options *options, const char *path)
{
    process_list chosen = choose_processes(job, options, true, peak_memory_of);
    const struct outcome *outcome = judge(job, &options->policy);
    FILE *file = open_report(path, "wbe");
    write_perfetto(file, &chosen, outcome);
    close_report(file, path);
    printf("%s: the timeline of %s. Open it at https://ui.perfetto.dev\n", printable(path, strlen(path)),
           name_processes(&chosen));
    print_left_out(job, &chosen);
    RELEASE(&chosen);
}

int command_export(const struct options *options)
{
    if (options->torch_snapshot == options->perfetto)
        fatal("export needs %s format: --perfetto or --torch-snapshot", options->perfetto ? "just one" : "a");
    if (options->perfetto && options->at != WHEN_UNSAID)
        fatal("--at is for --torch-snapshot; --perfetto takes the whole run");
    const char *path = options->output ?: options->perfetto ? "graphwatch.pftrace" : "graphwatch-snapshot.pickle";
    if (ends_with(path, TRACE_SUFFIX))
        fatal("%s: will not write an export over a trace", path);
    protect_from("output", path);
    const struct job *job = job_load(&options->operands, options->run);
    (options->perfetto ? export_perfetto : export_snapshot)(job, options, path);
    return STATUS_PASS;
}
