#include "gate/gate.h"

#include "analysis/outliers.h"
#include "support/words.h"

/* A loop or a leak in one rank makes it larger and slower, and has a finding of its own. */
static bool is_explained(const struct process *process, const finding_list *findings)
{
    FOR_EACH(entry, findings) {
        const struct finding *finding = *entry;
        bool explains = finding->rule == RULE_unbounded_rerecord || finding->rule == RULE_slow_settling ||
                        finding->rule == RULE_memory_growth || finding->rule == RULE_pool_growth ||
                        (finding->rule == RULE_out_of_memory && finding->severity == SEVERITY_ERROR);
        for (size_t i = 0; explains && i < finding->processes.count; i++)
            if (finding->processes.items[i] == process)
                return true;
    }
    return false;
}

static void report(struct finding *finding, const struct standing_among_peers *worst, enum measure measure)
{
    const char *name = process_name(worst->process);
    uint64_t value = worst->values[measure], usual = worst->usual[measure];
    long rank = MAX(worst->process->rank, 0);
    order_processes(&finding->processes);
    finding_line(finding, "in", "%s, among %s that make the same NCCL calls; %s is on %s",
                 name_processes(&finding->processes), counted(worst->peers, "rank"), name,
                 process_property(worst->process, "host") ?: "an unknown host");
    finding_figure(finding, "value", value);
    finding_figure(finding, "peers_value", usual);
    if (measure == MEASURE_MEMORY) {
        finding->headline =
            format("%s holds %s in a usual step, and its peers %s", name, as_bytes(value), as_bytes(usual));
        finding_line(finding, "next", "graphwatch memory --rank %ld --at peak lists what it holds, by line", rank);
    } else if (measure == MEASURE_RECORDINGS) {
        finding->headline = format("%s made %s, and its peers %s; they all wait while it records", name,
                                   counted(value, "recording"), as_number(usual));
        finding_line(finding, "next", "graphwatch graphs --rank %ld says what differs in each", rank);
    } else {
        finding->headline = format("%s keeps its peers waiting", name);
        finding_line(finding, "waits",
                     "of %s synchronisations after a collective, %s took over 10 ms in its peers, and %s in it",
                     as_number(worst->process->nccl.device_waits), as_number(usual), as_number(value));
        finding_line(finding, "next", "look for work that only this rank does, a slow data loader, or a busy host");
    }
}

void check_rank_imbalance(const struct job *job, const struct policy *policy, finding_list *findings)
{
    (void)policy;
    if (!job->communicators.count)
        return;
    standing_list standings = compare_with_peers(job);
    struct finding *finding = NULL;
    for (enum measure measure = 0; measure < MEASURE_COUNT && !finding; measure++) {
        const struct standing_among_peers *worst = NULL;
        FOR_EACH(standing, &standings) {
            if (!standing->is_outlier[measure] || is_explained(standing->process, findings))
                continue;
            finding = finding ? finding : finding_add(findings, RULE_rank_imbalance, measure_names[measure]);
            worst = worst ? worst : standing;
            finding_include(finding, standing->process);
        }
        if (worst)
            report(finding, worst, measure);
    }
    RELEASE(&standings);
}
