#include "choose.h"

#include "output/torch_snapshot.h"
#include "support/words.h"

#include <errno.h>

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

int command_export(const struct options *options)
{
    if (!options->torch_snapshot)
        fatal("export needs a format: --torch-snapshot");
    const char *path = options->output ? options->output : "graphwatch-snapshot.pickle";
    if (ends_with(path, TRACE_SUFFIX))
        fatal("%s: will not write a snapshot over a trace", path);
    const struct job *job = job_load(&options->operands, options->run);
    process_list chosen = choose_processes(job, options, false, peak_memory_of);
    const struct process *process = chosen.items[0];
    if (!process->has_tensors || !fullest_device(process))
        fatal("%s did not use PyTorch's caching allocator, so it has no such snapshot; try graphwatch memory --at end",
              process_name(process));
    struct moment moment = choose_moment(process, fullest_device(process), options);
    moment.events_wanted = EVENTS_KEPT;
    const struct inventory *inventory = process_inventory(process, moment);

    FILE *file = fopen(path, "wbe");
    if (!file)
        fatal("cannot write %s: %s", path, strerror(errno));
    write_torch_snapshot(file, inventory);
    if (ferror(file) | fclose(file))
        fatal("cannot write %s: %s", path, strerror(errno));
    printf("%s: %s of %s, and the %s before. Open it at https://pytorch.org/memory_viz\n", path,
           counted(inventory->segments.count, "segment"), process_name(process),
           counted(inventory->events.count, "event"));
    print_left_out(job, &chosen);
    RELEASE(&chosen);
    return STATUS_PASS;
}
