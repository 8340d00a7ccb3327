#include "gate/gate.h"

#include "analysis/loops.h"
#include "model/graphs/compare.h"
#include "support/words.h"

typedef bool over_budget(const struct recording *recording, uint64_t limit);

static bool is_one_too_many(const struct recording *recording, uint64_t limit)
{
    return recording->id > limit;
}

static bool is_too_late(const struct recording *recording, uint64_t limit)
{
    return recording->step > limit;
}

/* Returns the finding, still without a headline, or NULL if the budget holds. `most` is the worst process's excess. */
static struct finding *find_excess(const struct job *job, finding_list *findings, const char *cause,
                                   over_budget *is_over, uint64_t limit, uint64_t *most)
{
    struct finding *finding = NULL;
    const struct process *worst = NULL;
    const struct recording *example = NULL;
    *most = 0;
    FOR_EACH(process, &job->processes) {
        const struct recording *first = NULL;
        uint64_t excess = 0;
        FOR_EACH(recording, &(*process)->history.recordings) {
            if (!is_over(*recording, limit))
                continue;
            finding = finding ? finding : finding_add(findings, RULE_recording_budget, cause);
            first = first ? first : *recording;
            excess++;
            PUSH(&finding->steps, (*recording)->step);
        }
        if (!first)
            continue;
        finding_include(finding, *process);
        make_set(&finding->steps);
        if (excess > *most) {
            *most = excess;
            worst = *process;
            example = first;
        }
    }
    if (!example)
        return NULL;
    finding->key = hash_string(cause);
    finding->weight[0] = *most;
    finding_figure(finding, "limit", limit);
    finding_figure(finding, "excess", *most);
    finding_line(finding, "in", "%s, at %s", name_processes(&finding->processes), name_steps(&finding->steps));
    finding_line(finding, "first", "recording %s: %s", as_number(example->id), describe_difference(example));
    finding_line(finding, "", "%s", finding_cite(finding, "recorded", worst, place_of_recording(worst, example)));
    return finding;
}

void check_recording_budget(const struct job *job, const struct policy *policy, finding_list *findings)
{
    uint64_t excess, limit = policy->max_recordings;
    struct finding *finding = find_excess(job, findings, "count", is_one_too_many, limit, &excess);
    if (finding)
        finding->headline = format("%s in one process, and --max-recordings allows %s",
                                   counted(limit + excess, "recording"), as_number(limit));
    limit = policy->no_recordings_after;
    if ((finding = find_excess(job, findings, "late", is_too_late, limit, &excess)))
        finding->headline = format("%s after step %s, and --no-recordings-after allows none",
                                   counted(excess, "recording"), as_number(limit));
}
