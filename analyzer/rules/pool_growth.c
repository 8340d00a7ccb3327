#include "gate/gate.h"

#include "analysis/leaks.h"
#include "analysis/rate.h"
#include "support/saturate.h"
#include "support/words.h"

enum { EXCESS_FACTOR = 3, LEAST_EXCESS = 256 << 20, LATE_GROWTH_STEPS = 8, STEPS_THAT_MATTER = 1000000 };

struct pool_summary {
    const struct process *process;
    const struct device *device;
    uint64_t pools, captures, larger_than_before;
    const struct pool_growth *largest;
    double late_bytes_per_step; /* 0 unless the growth never stops */
};

static struct pool_summary summarize(const struct process *process, const struct device *device)
{
    struct pool_summary summary = {.process = process, .device = device};
    FOR_EACH(pool, &process->pools.all) {
        summary.pools += !(*pool)->merged_into && (*pool)->device == device->index;
    }
    number_list steps = {0};
    uint64_t late_bytes = 0, previous = 0;
    FOR_EACH(growth, &process->pools.growth) {
        if (growth->pool->device != device->index || !growth->raised_peak)
            continue;
        PUSH(&steps, growth->step);
        late_bytes += 2 * growth->step > process->steps.step ? growth->bytes : 0;
        summary.larger_than_before += summary.captures++ && growth->bytes > previous;
        previous = growth->bytes;
        summary.largest = summary.largest && summary.largest->bytes >= growth->bytes ? summary.largest : growth;
    }
    struct rate rate = rate_of(&steps, process->steps.step);
    RELEASE(&steps);
    double per_step = 2.0 * late_bytes / MAX(process->steps.step, 1);
    if (rate.late >= LATE_GROWTH_STEPS && 2 * rate.late >= rate.early && rate_goes_on(&rate) &&
        per_step * STEPS_THAT_MATTER >= device_capacity(process, device))
        summary.late_bytes_per_step = per_step;
    return summary;
}

static bool is_excessive(const struct pool_summary *summary)
{
    uint64_t held = summary->device->pools_at_last_launch, needed = summary->device->peak_pool_tensors;
    return summary->captures > 1 && held >= EXCESS_FACTOR * needed && held - needed >= LEAST_EXCESS;
}

static bool is_worse(const struct pool_summary *a, const struct pool_summary *b)
{
    return !b->device || (ORDER(a->late_bytes_per_step, b->late_bytes_per_step)
                              ?: ORDER(a->device->pools_at_last_launch, b->device->pools_at_last_launch)) > 0;
}

static void report(struct finding *finding, const struct pool_summary *summary)
{
    const struct device *device = summary->device;
    const char *held = as_bytes(device->pools_at_last_launch), *needed = as_bytes(device->peak_pool_tensors);
    bool endless = summary->late_bytes_per_step;
    finding->severity = endless ? SEVERITY_ERROR : SEVERITY_WARNING;
    finding->weight[0] = saturated(summary->late_bytes_per_step);
    finding->weight[1] = device->pools_at_last_launch;
    finding->cause = endless ? "unbounded" : "excess";
    finding->headline = endless
                            ? format("graph pools grow by %s a step, and have not stopped at %s",
                                     as_bytes(saturated(summary->late_bytes_per_step)), held)
                            : format("graph pools hold %s, though at most %s of that is in use at once", held, needed);
    finding_line(finding, "in", "%s: device %lu has %s, grown by %s", name_processes(&finding->processes),
                 device->index, counted(summary->pools, "pool"), counted(summary->captures, "capture"));
    finding_figure(finding, "device", device->index);
    finding_figure(finding, "pools", summary->pools);
    finding_figure(finding, "pool_bytes", device->pools_at_last_launch);
    finding_figure(finding, "needed_bytes", device->peak_pool_tensors);
    finding_line(finding, "where", "the largest growth, %s, came from", as_bytes(summary->largest->bytes));
    finding_point_to(finding, "recorded", summary->process, summary->largest->stack, summary->largest->context);

    bool by_trees = frame_of(&summary->process->symbols, summary->largest->stack)->in_cudagraph_trees;
    if (endless)
        finding_line(finding, "help", "capture a fixed set of graphs, or delete each graph that is no longer needed");
    else if (summary->pools > 1 && !by_trees)
        finding_line(finding, "help",
                     "let graphs that never run at once share a pool: "
                     "torch.cuda.graph(graph, pool=shared), with shared = torch.cuda.graph_pool_handle()");
    /* A shared pool that grows with every capture is never seen to be shared, so this is said for both. */
    if (!endless && (2 * summary->larger_than_before >= summary->captures - 1 || summary->pools == 1))
        finding_line(finding, "help", "run the largest shape first, so that the smaller ones fit into its blocks");
}

void check_pool_growth(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    struct finding *finding = NULL;
    struct pool_summary worst = {0};
    FOR_EACH(process, &job->processes) {
        FOR_EACH_DEVICE(device, &(*process)->ledger) {
            struct pool_summary summary = summarize(*process, device);
            if (!summary.late_bytes_per_step && !is_excessive(&summary))
                continue;
            finding = finding ? finding : finding_add(findings, RULE_pool_growth, NULL);
            finding_include(finding, *process);
            worst = is_worse(&summary, &worst) ? summary : worst;
        }
    }
    if (worst.largest)
        report(finding, &worst);
}
