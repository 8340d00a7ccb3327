#include "gate/gate.h"

#include "analysis/leaks.h"
#include "support/saturate.h"
#include "support/words.h"

/* Growth that needs more steps than this to fill the device is too small to matter. */
static const double STEPS_THAT_MATTER = 1e6;

/* Cached memory counts as room, since new tensors fill it first. */
static double steps_until_full(const struct leak *leak)
{
    const struct usage *usage = &leak->device->final;
    uint64_t capacity = device_capacity(leak->process, leak->device);
    uint64_t taken = MAX(usage_total(usage) - usage->parts[PART_CACHED], leak->device->peak.in_use);
    return leak->bytes_per_step && capacity ? (capacity - MIN(capacity, taken)) / leak->bytes_per_step
                                            : 2 * STEPS_THAT_MATTER;
}

static void report(struct finding *finding, const struct leak *leak)
{
    const struct process *process = leak->process;
    double steps = steps_until_full(leak), microseconds = steps * growth_microseconds_per_step(&process->growth);
    finding->headline = format("memory grows by %s a step and does not level off; the device is full in about %s",
                               as_bytes(llround(leak->bytes_per_step)), counted(saturated(steps), "step"));
    finding_line(finding, "in", "%s: over %s on device %lu, of %s; at this pace that is %s from the end of the trace",
                 name_processes(&finding->processes), counted(process->steps.step, "step"), leak->device->index,
                 as_bytes(device_capacity(process, leak->device)), as_duration(saturated(microseconds)));
    finding->key = place_key(leak->sites.items[0].place);
    finding->weight[0] = UINT64_MAX - saturated(1000 * steps);
    finding_figure(finding, "device", leak->device->index);
    finding_figure(finding, "bytes_per_step", llround(leak->bytes_per_step));
    finding_figure(finding, "steps_until_full", saturated(steps));
    finding_figure(finding, "microseconds_until_full", saturated(MIN(microseconds, 1e18)));
    tell_leak_sites(finding, leak);
}

struct folded_leak {
    struct leak worst;
    struct finding *finding;
};

typedef VECTOR(struct folded_leak) folded_list;

/* Ranks and devices that leak at the same line share a finding, which quotes the one that fills first. */
static void fold(folded_list *folded, finding_list *findings, struct process *process, struct leak leak)
{
    struct folded_leak *same = NULL;
    FOR_EACH(known, folded) {
        same = same_place(known->worst.sites.items[0].place, leak.sites.items[0].place) ? known : same;
    }
    if (!same) {
        PUSH(folded, (struct folded_leak){leak, finding_add(findings, RULE_memory_growth, NULL)});
        same = &LAST(folded);
    } else if (steps_until_full(&leak) < steps_until_full(&same->worst)) {
        RELEASE(&same->worst.sites);
        same->worst = leak;
    } else {
        RELEASE(&leak.sites);
    }
    finding_include(same->finding, process);
}

void check_memory_growth(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    folded_list folded = {0};
    for (size_t i = 0; i < job->processes.count; i++) {
        struct process *process = job->processes.items[i];
        FOR_EACH_DEVICE(device, &process->ledger) {
            struct leak leak = find_leak(process, device);
            if (leak.sites.count && steps_until_full(&leak) <= STEPS_THAT_MATTER)
                fold(&folded, findings, process, leak);
            else
                RELEASE(&leak.sites);
        }
    }
    FOR_EACH(known, &folded) {
        report(known->finding, &known->worst);
        RELEASE(&known->worst.sites);
    }
    RELEASE(&folded);
}
