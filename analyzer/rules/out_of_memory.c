#include "gate/gate.h"

#include "analysis/leaks.h"
#include "analysis/sharing.h"
#include "load/second_pass.h"
#include "support/words.h"

enum { MOST_SITES = 3 };

static const char *list_parts(const struct ledger *ledger, const struct usage *usage)
{
    const char *text = "";
    for (enum part part = 0; part < PART_COUNT; part++)
        if (usage->parts[part] && 100 * usage->parts[part] >= usage_total(usage))
            text = format("%s%s%s %s", text, *text ? ", " : "", part_name(ledger, part), as_bytes(usage->parts[part]));
    return *text ? text : "nothing";
}

static void tell_holders(struct finding *finding, const struct inventory *inventory, uint64_t device)
{
    site_list sites = inventory_sites(inventory, device);
    for (size_t i = 0; i < MIN(sites.count, MOST_SITES) && 20 * sites.items[i].bytes >= sites.items[0].bytes; i++) {
        const struct site_total *site = &sites.items[i];
        struct place place = own_place(inventory->process, site->example.stack, site->example.context);
        finding_line(finding, i ? "" : "held", "%s in %s: %s", as_bytes(site->bytes), counted(site->blocks, "block"),
                     finding_cite(finding, "allocated", inventory->process, place));
        if (site->example.range)
            finding_line(finding, "", "  in the range %s", site->example.range);
    }
    RELEASE(&sites);
}

static uint64_t left_on_device(const struct usage *usage, uint64_t capacity)
{
    return capacity - MIN(capacity, usage_total(usage));
}

static void tell_cause(struct finding *finding, const struct job *job, const struct process *process,
                       const struct inventory *inventory)
{
    const struct block *request = &process->out_of_memory.request;
    const struct device *device = process->ledger.devices[request->device];
    const struct usage *usage = &inventory->usage[device->index];
    struct free_space space = inventory_free_space(inventory, device->index);
    struct leak leak = find_leak(process, device);
    uint64_t leaked = 0;
    FOR_EACH(site, &leak.sites) {
        leaked += site->bytes;
    }
    /* It is a leak if the request would have fitted without what leaked. */
    if (leaked && leaked >= request->size && 10 * leaked >= usage->in_use) {
        finding->cause = "leak";
        finding_line(finding, "cause", "a leak: memory grew at a steady pace until none was left");
        tell_leak_sites(finding, &leak);
        RELEASE(&leak.sites);
        return;
    }
    RELEASE(&leak.sites);
    tell_holders(finding, inventory, device->index);
    if (space.bytes >= request->size && space.largest < request->size) {
        finding->cause = "fragmentation";
        finding_line(finding, "cause", "fragmentation: %s is cached and free, but in %s of at most %s",
                     as_bytes(space.bytes), counted(space.blocks, "piece"), as_bytes(space.largest));
        finding_line(finding, "help", "set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True");
    } else if (describe_sharing(job, process, device) && usage->parts[PART_REST] >= request->size &&
               left_on_device(usage, device_capacity(process, device)) <= 2 * request->size) {
        finding->cause = "other-process";
        finding_line(finding, "cause", "%s", describe_sharing(job, process, device));
    } else {
        finding->cause = "demand";
        finding_line(finding, "cause", "no leak and no fragmentation: the job needs more than there is");
    }
}

static void tell_request(struct finding *finding, const struct process *process)
{
    const struct block *request = &process->out_of_memory.request;
    const char *when = request->step ? format(" in step %s", as_number(request->step)) : "";
    finding_line(finding, "in", "%s: %s asked of device %u%s", name_processes(&finding->processes),
                 request->size ? as_bytes(request->size) : "memory for an executable", request->device, when);
    finding_point_to(finding, "failed", process, request->stack, request->context);
    finding_figure(finding, "device", request->device);
    finding_figure(finding, "requested_bytes", request->size);
}

static void report_fatal(struct finding *finding, const struct job *job)
{
    const struct process *process = finding->processes.items[0];
    const struct block *request = &process->out_of_memory.request;
    const struct inventory *inventory =
        process_inventory(process, (struct moment){AT_POSITION, process->out_of_memory.position, 0});
    const struct usage *usage = &inventory->usage[request->device];
    uint64_t capacity = device_capacity(process, process->ledger.devices[request->device]);
    finding->headline = format("the job ran out of memory with %s in use", as_bytes(usage->in_use));
    tell_request(finding, process);
    finding_line(finding, "full", "%s, of %s", list_parts(&inventory->process->ledger, usage), as_bytes(capacity));
    if (left_on_device(usage, capacity) > 2 * request->size && request->size)
        finding_line(finding, "", "the device had %s left, so a limit applied, such as set_per_process_memory_fraction",
                     as_bytes(left_on_device(usage, capacity)));
    tell_cause(finding, job, process, inventory);
}

static void report_survived(struct finding *finding)
{
    const struct process *process = finding->processes.items[0];
    const struct out_of_memory *out_of_memory = &process->out_of_memory;
    finding->severity = SEVERITY_NOTE;
    finding->key = hash_string(finding->cause);
    finding->headline =
        out_of_memory->failures
            ? format("memory ran out %s, and the program went on", counted(out_of_memory->failures, "time"))
            : format("memory ran out %s, and the allocator recovered by emptying its cache",
                     counted(out_of_memory->retries, "time"));
    tell_request(finding, process);
}

void check_out_of_memory(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    struct finding *fatal_one = NULL, *survived = NULL;
    FOR_EACH(process, &job->processes) {
        if (!ran_out_of_memory(*process))
            continue;
        fatal_one = fatal_one ? fatal_one : finding_add(findings, RULE_out_of_memory, NULL);
        finding_include(fatal_one, *process);
    }
    FOR_EACH(process, &job->processes) {
        if (!(*process)->out_of_memory.position)
            continue;
        survived = survived ? survived : finding_add(findings, RULE_out_of_memory, "recovered");
        finding_include(survived, *process);
    }
    if (fatal_one)
        report_fatal(fatal_one, job);
    if (survived)
        report_survived(survived);
}
