#include "gate/gate.h"

#include "analysis/leaks.h"
#include "support/words.h"

struct excess {
    struct finding *finding; /* NULL if the budget holds */
    const struct process *process;
    const struct device *device;
    uint64_t value;
};

typedef uint64_t measure(const struct process *process, const struct device *device);

static uint64_t peak_of(const struct process *process, const struct device *device)
{
    (void)process;
    return device->peak_held;
}

static uint64_t growth_of(const struct process *process, const struct device *device)
{
    return llround(growth_per_step(process, device));
}

static struct excess find_excess(const struct job *job, finding_list *findings, const char *cause, measure *value_of,
                                 uint64_t limit)
{
    struct excess worst = {0};
    FOR_EACH(process, &job->processes) {
        FOR_EACH_DEVICE(device, &(*process)->ledger) {
            uint64_t value = value_of(*process, device);
            if (value <= limit)
                continue;
            struct finding *finding = worst.finding ? worst.finding : finding_add(findings, RULE_memory_budget, cause);
            finding_include(finding, *process);
            if (value > worst.value)
                worst = (struct excess){finding, *process, device, value};
        }
    }
    if (worst.finding) {
        worst.finding->key = hash_string(cause);
        worst.finding->weight[0] = worst.value;
        finding_figure(worst.finding, "limit", limit);
        finding_figure(worst.finding, "excess", worst.value - limit);
        finding_line(worst.finding, "in", "%s: device %lu is over by %s", name_processes(&worst.finding->processes),
                     worst.device->index, as_bytes(worst.value - limit));
    }
    return worst;
}

void check_memory_budget(const struct job *job, const struct policy *policy, finding_list *findings)
{
    struct excess excess = find_excess(job, findings, "peak", peak_of, policy->max_memory);
    if (excess.finding) {
        excess.finding->headline = format("a process held %s of a device, and --max-memory allows %s",
                                          as_bytes(excess.value), as_bytes(policy->max_memory));
        finding_line(excess.finding, "note", "graphwatch memory --at peak lists what was alive");
    }
    excess = find_excess(job, findings, "growth", growth_of, policy->max_growth);
    if (excess.finding) {
        excess.finding->headline = format("memory grows by %s a step, and --max-growth allows %s",
                                          as_bytes(excess.value), as_bytes(policy->max_growth));
        struct leak leak = find_leak(excess.process, excess.device);
        if (leak.sites.count)
            tell_leak_sites(excess.finding, &leak);
        RELEASE(&leak.sites);
    }
}
