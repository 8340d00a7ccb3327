#include "merge.h"

#include "load/load_job.h"
#include "summary.h"

#define BUDGET(field, option, rule, cause) \
    { \
        offsetof(struct policy, field), option, RULE_##rule, cause \
    }
static const struct budget {
    size_t offset;
    const char *option;
    enum rule_id rule;
    const char *cause;
} budgets[] = {
    BUDGET(max_recordings, "--max-recordings", recording_budget, "count"),
    BUDGET(no_recordings_after, "--no-recordings-after", recording_budget, "late"),
    BUDGET(max_memory, "--max-memory", memory_budget, "peak"),
    BUDGET(max_growth, "--max-growth", memory_budget, "growth"),
};

static uint64_t limit_of(const struct policy *policy, const struct budget *budget)
{
    return *(const uint64_t *)((const char *)policy + budget->offset);
}

static bool is_asked_for(const struct finding *finding, const struct policy *policy)
{
    for (const struct budget *budget = budgets; budget < budgets + COUNT_OF(budgets); budget++)
        if (finding->rule == budget->rule && has_cause(finding, budget->cause))
            return limit_of(policy, budget) != NO_LIMIT;
    return true;
}

static void require_same_options(const struct summary *summary, const struct policy *policy)
{
    const char *option = step_range() && strcmp(step_range(), summary->step_range ?: "") != 0 ? "--step-range" : NULL;
    for (const struct budget *budget = budgets; budget < budgets + COUNT_OF(budgets); budget++)
        if (limit_of(policy, budget) != NO_LIMIT && limit_of(policy, budget) != limit_of(&summary->policy, budget))
            option = budget->option;
    if (option)
        fatal("%s: %s needs the traces; give graphwatch summarize the same %s", summary->name, option, option);
}

void fold_summarized_findings(const struct job *job, const struct policy *policy, struct finding_set *found)
{
    FOR_EACH(summary, &job->summaries) {
        require_same_options(*summary, policy);
        FOR_EACH(entry, &(*summary)->findings) {
            struct finding finding = **entry;
            finding.processes = (process_list){0};
            FOR_EACH(process, &(*entry)->processes) {
                if ((*process)->run)
                    PUSH(&finding.processes, *process);
            }
            if (finding.processes.count && is_asked_for(&finding, policy))
                fold_finding(found, &finding);
            RELEASE(&finding.processes);
        }
    }
}

struct job *job_load_or_merge(const string_list *paths, long run)
{
    struct inputs inputs = inputs_open_with_summaries(paths);
    __typeof__((struct job){0}.summaries) summaries = {0};
    process_list summarized = {0};
    FOR_EACH(path, &inputs.summaries) {
        PUSH(&summaries, summary_read(*path));
        FOR_EACH(process, &LAST(&summaries)->processes) {
            PUSH(&summarized, *process);
        }
    }
    struct job *job = job_load_inputs(inputs, &summarized, run);
    job->summaries = summaries;
    RELEASE(&summarized);
    return job;
}
