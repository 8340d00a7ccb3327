#include "fold.h"

#include "load/step_range.h"
#include "summary/summary.h"
#include "support/words.h"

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

static bool is(const struct finding *finding, enum rule_id rule, const char *cause)
{
    return finding->rule == rule && finding->cause && !strcmp(finding->cause, cause);
}

static bool is_asked_for(const struct finding *finding, const struct policy *policy)
{
    for (const struct budget *budget = budgets; budget < budgets + COUNT_OF(budgets); budget++)
        if (is(finding, budget->rule, budget->cause))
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

static void replace_in_line(struct finding *finding, const char *label, const char *old, const char *new)
{
    FOR_EACH(line, &finding->lines) {
        const char *at = strcmp(line->label, label) ? NULL : strstr(line->text, old);
        if (at)
            line->text = format("%.*s%s%s", (int)(at - line->text), line->text, new, at + strlen(old));
    }
}

/* Gives the finding these processes and steps, also in its words. */
static void widen(struct finding *finding, process_list processes, number_list steps)
{
    order_processes(&processes);
    make_set(&steps);
    replace_in_line(finding, "in", name_processes(&finding->processes), name_processes(&processes));
    if (finding->steps.count) {
        replace_in_line(finding, "in", name_steps(&finding->steps), name_steps(&steps));
        replace_in_line(finding, "when", name_steps(&finding->steps), name_steps(&steps));
    }
    RELEASE(&finding->processes);
    RELEASE(&finding->steps);
    finding->processes = processes;
    finding->steps = steps;
}

static void gather(const struct finding *finding, process_list *processes, number_list *steps)
{
    FOR_EACH(process, &finding->processes) {
        if ((*process)->run)
            PUSH(processes, *process);
    }
    FOR_EACH(step, &finding->steps) {
        PUSH(steps, *step);
    }
}

/* The weightiest of those that share a rule and a key speaks for all, and among equals that of the lowest rank. */
static int by_claim(const void *a, const void *b)
{
    const struct finding *left = *(struct finding *const *)a, *right = *(struct finding *const *)b;
    return ORDER(left->rule, right->rule)
               ?: ORDER(left->key, right->key)
               ?: ORDER(right->weight[0], left->weight[0])
               ?: ORDER(right->weight[1], left->weight[1])
                  ?: process_order(left->processes.items, right->processes.items);
}

static bool concerns_job(const struct finding *finding)
{
    FOR_EACH(process, &finding->processes) {
        if ((*process)->run)
            return true;
    }
    return false;
}

static bool comes_before(const struct finding *a, const struct finding *b)
{
    return (ORDER(a->rule, b->rule) ?: process_order(a->processes.items, b->processes.items) ?: ORDER(a->serial, b->serial)) < 0;
}

void merge_summarized_findings(const struct job *job, const struct policy *policy, finding_list *findings)
{
    if (!job->summaries.count)
        return;
    finding_list all = *findings;
    *findings = (finding_list){0};
    FOR_EACH(summary, &job->summaries) {
        require_same_options(*summary, policy);
        FOR_EACH(finding, &(*summary)->findings) {
            if (concerns_job(*finding) && is_asked_for(*finding, policy))
                PUSH(&all, *finding);
        }
    }
    for (size_t i = 0; i < all.count; i++)
        all.items[i]->serial = i;
    SORT(&all, by_claim);
    for (size_t first = 0, end = 0; first < all.count; first = end) {
        struct finding *speaker = all.items[first];
        process_list processes = {0};
        number_list steps = {0};
        for (; end < all.count && all.items[end]->rule == speaker->rule && all.items[end]->key == speaker->key; end++)
            gather(all.items[end], &processes, &steps);
        widen(speaker, processes, steps);
        size_t at = findings->count;
        PUSH(findings, speaker);
        for (; at && comes_before(speaker, findings->items[at - 1]); at--)
            findings->items[at] = findings->items[at - 1];
        findings->items[at] = speaker;
    }
    RELEASE(&all);
}

static bool supersedes(const struct finding *other, const struct finding *finding)
{
    bool ran_out = other->rule == RULE_out_of_memory && other->severity == SEVERITY_ERROR;
    return (finding->rule == RULE_slow_settling && other->rule == RULE_unbounded_rerecord &&
            other->key == finding->key) ||
           (finding->rule == RULE_memory_growth && ran_out && is(other, RULE_out_of_memory, "leak")) ||
           (is(finding, RULE_out_of_memory, "recovered") && ran_out && other != finding);
}

void drop_superseded(finding_list *findings)
{
    finding_list kept = {0};
    FOR_EACH(finding, findings) {
        bool superseded = false;
        FOR_EACH(other, findings) {
            superseded |= supersedes(*other, *finding);
        }
        if (!superseded)
            PUSH(&kept, *finding);
    }
    RELEASE(findings);
    *findings = kept;
}
