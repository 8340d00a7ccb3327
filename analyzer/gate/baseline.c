#include "baseline.h"

#include "findings/blame.h"

/* The figure by which a known finding can get worse. Times are left out, since they differ from run to run. */
static const struct measure {
    enum rule_id rule;
    bool piles_up; /* while the finding is an error, so that runs of unlike length are compared per step */
    const char *figure, *meaning;
} measures[] = {
    {RULE_unbounded_rerecord, true, "recordings", "recordings"},
    {RULE_slow_settling, false, "recordings", "recordings"},
    {RULE_memory_growth, false, "bytes_per_step", "growth per step"},
    {RULE_pool_growth, true, "pool_bytes", "graph pools"},
    {RULE_stale_address, false, "addresses", "stale addresses"},
    {RULE_low_graph_coverage, false, "eager_kernels_per_step", "kernels outside graphs per step"},
    {RULE_recording_budget, false, "excess", "recordings over the limit"},
    {RULE_memory_budget, false, "excess", "memory over the limit"},
};

const char *standing_name(enum standing standing)
{
    return (const char *[]){NULL, "new", "known", "worse"}[standing];
}

static bool got_worse(struct finding *finding, const struct old_finding *old, const struct policy *policy,
                      uint64_t steps)
{
    finding->worsening = (struct worsening){.old_severity = old->severity};
    if (finding->severity > old->severity)
        return true;
    for (const struct measure *measure = measures; measure < measures + COUNT_OF(measures); measure++) {
        const struct figure *now = figure_with_key(&finding->figures, measure->figure);
        const struct figure *before = figure_with_key(&old->figures, measure->figure);
        if (measure->rule != finding->rule || !now || !before)
            continue;
        uint64_t old_steps = policy->baseline->totals.steps;
        bool per_step = measure->piles_up && finding->severity == SEVERITY_ERROR && steps && old_steps;
        double scale = per_step ? (double)old_steps / (double)steps : 1;
        finding->worsening =
            (struct worsening){old->severity, measure->meaning, *now, *before, per_step ? steps : 0, old_steps};
        return exceeds_tolerance(scale * (double)now->value, (double)before->value, policy);
    }
    return false;
}

/* The checkout may lie in another folder, and an edit above a line moves it. */
static bool is_same_fault(const struct finding *finding, const struct old_finding *old, bool on_same_line)
{
    struct place place = guilty_place(finding);
    return finding->rule == old->rule && !strcmp(finding->cause ?: "", old->cause) &&
           !strcmp(base_name(place.file), base_name(old->place.file)) && !strcmp(place.function, old->place.function) &&
           (!on_same_line || place.line == old->place.line);
}

/* One finding of the baseline excuses one of this run. */
static void match(const struct job *job, const struct policy *policy, finding_list *findings, bool *taken,
                  bool on_same_line)
{
    const struct baseline *baseline = policy->baseline;
    uint64_t steps = totals_of(job).steps;
    FOR_EACH(entry, findings) {
        struct finding *finding = *entry;
        for (size_t i = 0; finding->standing == STANDING_NEW && i < baseline->findings.count; i++) {
            if (taken[i] || !is_same_fault(finding, &baseline->findings.items[i], on_same_line))
                continue;
            taken[i] = true;
            finding->standing =
                got_worse(finding, &baseline->findings.items[i], policy, steps) ? STANDING_WORSE : STANDING_KNOWN;
        }
    }
}

void compare_with_baseline(const struct job *job, const struct policy *policy, finding_list *findings,
                           struct outcome *outcome)
{
    bool *taken = keep(policy->baseline->findings.count * sizeof *taken);
    FOR_EACH(finding, findings) {
        (*finding)->standing = STANDING_NEW;
    }
    match(job, policy, findings, taken, true);
    match(job, policy, findings, taken, false);
    FOR_EACH(old, &policy->baseline->findings) {
        if (!*taken++)
            PUSH(&outcome->gone, format("%s: %s", rules[old->rule].name, old->headline));
    }
}
