#include "findings/rule.h"

TEXT_FIGURE(STEPS, "run_steps", COUNT);
TEXT_FIGURE(BASELINE_STEPS, "baseline_steps", COUNT);

/* Their unit follows the cause. */
#define VALUE(unit) ((struct figure_type){"value", unit, true})
#define BASELINE_VALUE(unit) ((struct figure_type){"baseline_value", unit, true})

struct comparison {
    const struct search *search;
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

static struct finding *report_worse(const struct comparison *comparison, const char *cause, enum unit unit,
                                    uint64_t now, uint64_t before, enum advice_id advice)
{
    const process_list *processes = &comparison->search->job->processes;
    struct finding *finding =
        report(comparison->search, processes->items[0], (struct sighting){.key = hash_string(cause), .cause = cause});
    FOR_EACH(process, processes) {
        PUSH(&finding->processes, *process);
    }
    SET_FIGURE(finding, VALUE(unit), now);
    SET_FIGURE(finding, BASELINE_VALUE(unit), before);
    SET_FIGURE(finding, STEPS, comparison->now.steps);
    SET_FIGURE(finding, BASELINE_STEPS, comparison->before.steps);
    advise(finding, advice);
    return finding;
}

static bool is_worse(const struct comparison *comparison, uint64_t higher, uint64_t lower)
{
    return exceeds_tolerance((double)higher, (double)lower, comparison->search->policy);
}

/* Timing kernels takes a large buffer and many launches outside graphs, neither of which is the program's doing. */
static void excuse_autotuning(const struct comparison *comparison, struct finding *finding)
{
    const struct job_totals *now = &comparison->now, *before = &comparison->before;
    if (!now->autotuned || before->autotuned || (!now->launches && before->launches))
        return;
    finding->severity = SEVERITY_NOTE;
    advise(finding, ADVICE_cold_baseline);
}

/* To start using graphs is no regression, and a loop is compared by its own finding. */
static void compare_recordings(const struct comparison *comparison)
{
    uint64_t now = comparison->now.recordings, before = comparison->before.recordings;
    if (before && !has_error(comparison->search->others, RULE_unbounded_rerecord) && is_worse(comparison, now, before))
        report_worse(comparison, "recordings", UNIT_COUNT, now, before, ADVICE_new_recordings);
}

/* A leak raises the peak with every step, and is reported or compared by its own finding. */
static bool leak_explains_peak(const struct comparison *comparison)
{
    bool leaked_before = false;
    FOR_EACH(old, &comparison->search->policy->baseline->findings) {
        leaked_before |= old->rule == RULE_memory_growth || old->rule == RULE_pool_growth;
    }
    return (has_error(comparison->search->others, RULE_memory_growth) ||
            has_error(comparison->search->others, RULE_pool_growth)) &&
           (!leaked_before || comparison->now.steps > comparison->before.steps);
}

static bool compare_peak(const struct comparison *comparison, const char *cause, uint64_t now, uint64_t before,
                         uint64_t slack)
{
    if (now <= before + slack || !is_worse(comparison, now, before))
        return false;
    excuse_autotuning(comparison, report_worse(comparison, cause, UNIT_BYTES, now, before, ADVICE_new_peak));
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
        !comparison->now.eager_kernels || before <= now + COVERAGE_SLACK_PERCENT || !is_worse(comparison, before, now))
        return;
    excuse_autotuning(comparison, report_worse(comparison, "coverage", UNIT_PERCENT, now, before, ADVICE_new_coverage));
}

static void find(const struct search *search)
{
    if (!search->policy->baseline)
        return;
    struct job_totals now = totals_of(search->job), before = search->policy->baseline->totals;
    struct comparison comparison = {search, now, before};
    compare_recordings(&comparison);
    if (!leak_explains_peak(&comparison) &&
        !compare_peak(&comparison, "allocated", now.peak_allocated, before.peak_allocated, ALLOCATOR_SLACK))
        compare_peak(&comparison, "reserved", now.peak_reserved, before.peak_reserved, RESERVED_SLACK);
    compare_coverage(&comparison);
}

static void word(const struct finding *finding, struct wording *wording)
{
    uint64_t now = FIGURE(finding, VALUE(UNIT_COUNT)), before = FIGURE(finding, BASELINE_VALUE(UNIT_COUNT));
    if (has_cause(finding, "recordings"))
        wording->headline =
            format("%s in one process, and the baseline has %s", counted(now, "recording"), as_number(before));
    else if (has_cause(finding, "coverage"))
        wording->headline = format("%lu%% of the kernels run in graphs, and in the baseline %lu%%", now, before);
    else
        wording->headline = format("%s memory peaks at %s, and in the baseline at %s", finding->cause ?: "",
                                   as_bytes(now), as_bytes(before));
    if (FIGURE(finding, STEPS) != FIGURE(finding, BASELINE_STEPS))
        say(wording, "note", "this run has %s, and the baseline's had %s", COUNTED(finding, STEPS, "step"),
            SPELLED(finding, BASELINE_STEPS));
}

const struct rule_code regression_rule = {.find_in_job = find, .word = word};
