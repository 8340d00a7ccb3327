/* Totals that are worse than the baseline's, though no other rule may object to them. */
#include "gate/baseline.h"

#include "support/words.h"

/* PyTorch's allocator takes memory in segments of up to 20 MiB, so one more of those means nothing. */
enum { ALLOCATED_SLACK = 1 << 20, RESERVED_SLACK = 20 << 20 };

struct comparison {
    const struct job *job;
    const struct policy *policy;
    finding_list *findings;
    struct job_totals now, before;
};

static bool has_error(const finding_list *findings, enum rule_id rule)
{
    FOR_EACH(finding, findings) {
        if ((*finding)->rule == rule && (*finding)->severity == SEVERITY_ERROR)
            return true;
    }
    return false;
}

static struct finding *report(const struct comparison *comparison, const char *cause, uint64_t now, uint64_t before,
                              const char *help)
{
    struct finding *finding = finding_add(comparison->findings, RULE_regression, cause);
    FOR_EACH(process, &comparison->job->processes) {
        finding_include(finding, *process);
    }
    finding_figure(finding, "value", now);
    finding_figure(finding, "baseline_value", before);
    if (comparison->now.steps != comparison->before.steps)
        finding_line(finding, "note", "this run has %s, and the baseline's had %s",
                     counted(comparison->now.steps, "step"), as_number(comparison->before.steps));
    finding_line(finding, "help", "%s", help);
    finding_line(finding, "", "if the change is meant, save a new baseline");
    return finding;
}

static void compare_recordings(const struct comparison *comparison)
{
    uint64_t now = comparison->now.recordings, before = comparison->before.recordings;
    /* To start using graphs is no regression, and a loop is compared by its own finding. */
    if (!before || has_error(comparison->findings, RULE_unbounded_rerecord) ||
        !exceeds_tolerance((double)now, (double)before, comparison->policy))
        return;
    report(comparison, "recordings", now, before, "graphwatch graphs lists each recording, and what differs in it")
        ->headline = format("%s in one process, and the baseline has %s", counted(now, "recording"), as_number(before));
}

/* A leak raises the peak with every step, and is reported or compared by its own finding. */
static bool leak_explains_peak(const struct comparison *comparison)
{
    bool leaked_before = false;
    FOR_EACH(old, &comparison->policy->baseline->findings) {
        leaked_before |= old->rule == RULE_memory_growth || old->rule == RULE_pool_growth;
    }
    return (has_error(comparison->findings, RULE_memory_growth) || has_error(comparison->findings, RULE_pool_growth)) &&
           (!leaked_before || comparison->now.steps > comparison->before.steps);
}

static bool compare_peak(const struct comparison *comparison, const char *cause, uint64_t now, uint64_t before,
                         uint64_t slack)
{
    if (now <= before + slack || !exceeds_tolerance((double)now, (double)before, comparison->policy))
        return false;
    report(comparison, cause, now, before, "graphwatch memory --at peak lists what was alive")->headline =
        format("%s memory peaks at %s, and in the baseline at %s", cause, as_bytes(now), as_bytes(before));
    return true;
}

static uint64_t percent_in_graphs(const struct job_totals *totals)
{
    return rounded_ratio(100 * totals->graph_kernels, totals->graph_kernels + totals->eager_kernels);
}

/* Start-up runs outside graphs, and weighs more in a shorter run. */
static void compare_coverage(const struct comparison *comparison)
{
    uint64_t now = percent_in_graphs(&comparison->now), before = percent_in_graphs(&comparison->before);
    if ((comparison->now.launches && comparison->now.steps < comparison->before.steps) ||
        !comparison->now.eager_kernels || before <= now + 1 ||
        !exceeds_tolerance((double)before, (double)now, comparison->policy))
        return;
    report(comparison, "coverage", now, before, "TORCH_LOGS=perf_hints tells why PyTorch runs a region without graphs")
        ->headline = format("%lu%% of the kernels run in graphs, and in the baseline %lu%%", now, before);
}

/* Timing kernels takes a large buffer and many launches outside graphs, neither of which is the program's doing. */
static void excuse_autotuning(struct finding *finding)
{
    finding->severity = SEVERITY_NOTE;
    finding_line(finding, "note",
                 "Inductor autotuned in this run and not in the baseline's, which may be the whole reason");
    finding_line(finding, "", "save the baseline from a run whose compiler cache is as cold as this one's");
}

void check_regression(const struct job *job, const struct policy *policy, finding_list *findings)
{
    if (!policy->baseline)
        return;
    struct job_totals now = totals_of(job), before = policy->baseline->totals;
    struct comparison comparison = {job, policy, findings, now, before};
    compare_recordings(&comparison);
    size_t first = findings->count;
    if (!leak_explains_peak(&comparison) &&
        !compare_peak(&comparison, "allocated", now.peak_allocated, before.peak_allocated, ALLOCATED_SLACK))
        compare_peak(&comparison, "reserved", now.peak_reserved, before.peak_reserved, RESERVED_SLACK);
    compare_coverage(&comparison);
    while (now.autotuned && !before.autotuned && (now.launches || !before.launches) && first < findings->count)
        excuse_autotuning(findings->items[first++]);
}
