#include "baseline.h"

#include "findings/blame.h"
#include "support/words.h"

/* The figure by which a known finding can get worse. Times are left out, since they differ from run to run. */
static const struct measure {
    enum rule_id rule;
    bool piles_up; /* while the finding is an error, so that runs of unlike length are compared per step */
    const char *figure, *meaning;
    const char *(*spell)(uint64_t value);
} measures[] = {
    {RULE_unbounded_rerecord, true, "recordings", "recordings", as_number},
    {RULE_slow_settling, false, "recordings", "recordings", as_number},
    {RULE_memory_growth, false, "bytes_per_step", "growth per step", as_bytes},
    {RULE_pool_growth, true, "pool_bytes", "graph pools", as_bytes},
    {RULE_stale_address, false, "addresses", "stale addresses", as_number},
    {RULE_low_graph_coverage, false, "eager_kernels_per_step", "kernels outside graphs per step", as_number},
    {RULE_recording_budget, false, "excess", "recordings over the limit", as_number},
    {RULE_memory_budget, false, "excess", "memory over the limit", as_bytes},
};

const char *standing_name(enum standing standing)
{
    return (const char *[]){NULL, "new", "known", "worse"}[standing];
}

bool exceeds_tolerance(double now, double before, const struct policy *policy)
{
    uint64_t percent = policy->tolerance == NO_LIMIT ? DEFAULT_TOLERANCE_PERCENT : policy->tolerance;
    return 100 * now > before * (100 + (double)percent);
}

static const struct figure *figure_named(const struct figure *figures, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(figures[i].name, name))
            return &figures[i];
    return NULL;
}

/* Says how the finding got worse, or returns NULL. */
static const char *worsening(const struct finding *finding, const struct old_finding *old, const struct policy *policy,
                             uint64_t steps)
{
    if (finding->severity > old->severity)
        return format("in the baseline it was a %s", severity_name(old->severity));
    for (const struct measure *measure = measures; measure < measures + COUNT_OF(measures); measure++) {
        const struct figure *now = figure_named(finding->figures.items, finding->figures.count, measure->figure);
        const struct figure *before = figure_named(old->figures.items, old->figures.count, measure->figure);
        if (measure->rule != finding->rule || !now || !before)
            continue;
        uint64_t old_steps = policy->baseline->totals.steps;
        bool per_step = measure->piles_up && finding->severity == SEVERITY_ERROR && steps && old_steps;
        double scale = per_step ? (double)old_steps / (double)steps : 1;
        if (exceeds_tolerance(scale * (double)now->value, (double)before->value, policy))
            return format("%s: %s%s, and in the baseline %s%s", measure->meaning, measure->spell(now->value),
                          per_step ? format(" in %s", counted(steps, "step")) : "", measure->spell(before->value),
                          per_step ? format(" in %s", counted(old_steps, "step")) : "");
    }
    return NULL;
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
            const char *how = worsening(finding, &baseline->findings.items[i], policy, steps);
            finding->standing = how ? STANDING_WORSE : STANDING_KNOWN;
            if (how)
                finding_line(finding, "worse", "%s", how);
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
