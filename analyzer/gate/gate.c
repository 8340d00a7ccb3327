#include "gate.h"

#include "baseline.h"
#include "findings/fold.h"
#include "inconclusive.h"

#include <fnmatch.h>

const char *verdict_name(enum exit_status status)
{
    return status == STATUS_PASS ? "pass" : status == STATUS_FAIL ? "fail" : "inconclusive";
}

/* The pattern may be the whole path or any ending of it, with wildcards, and with or without the line. */
static bool place_matches(struct place place, const char *pattern)
{
    while (starts_with(pattern, "./"))
        pattern += 2;
    for (const char *ending = place.file; ending; ending = strchr(ending, '/') ? strchr(ending, '/') + 1 : NULL)
        if (!fnmatch(pattern, ending, 0) || !strcmp(pattern, format("%s:%lu", ending, place.line)))
            return true;
    return false;
}

static bool is_ignored(const struct finding *finding, const struct policy *policy)
{
    FOR_EACH(ignore, &policy->ignores) {
        if (ignore->rule != finding->rule)
            continue;
        if (!ignore->file)
            return true;
        FOR_EACH(location, &finding->locations) {
            if (place_matches(location->place, ignore->file))
                return true;
        }
    }
    return false;
}

static bool fails_the_gate(const struct finding *finding, const struct policy *policy)
{
    enum severity least = policy->fail_on == FAIL_ON_NOTE      ? SEVERITY_NOTE
                          : policy->fail_on == FAIL_ON_WARNING ? SEVERITY_WARNING
                                                               : SEVERITY_ERROR;
    return finding->severity >= least && finding->standing != STANDING_KNOWN;
}

finding_list findings_within_processes(const struct job *job, const struct policy *policy)
{
    struct job traced = *job;
    finding_list found = {0};
    traced.processes = (process_list){0};
    FOR_EACH(process, &job->processes) {
        if (!(*process)->is_summary)
            PUSH(&traced.processes, *process);
    }
#define RULE(id, name, severity, summary) check_##id(&traced, policy, &found);
#define JOB_RULE(...)
#include "findings/rules.def"
    RELEASE(&traced.processes);
    return found;
}

static finding_list find_all(const struct job *job, const struct policy *policy)
{
    finding_list found = findings_within_processes(job, policy), in_order = {0};
    merge_summarized_findings(job, policy, &found);
    drop_superseded(&found);
#define RULE(...)
#define JOB_RULE(id, name, severity, summary) check_##id(job, policy, &found);
#include "findings/rules.def"
    for (enum rule_id rule = 0; rule < RULE_COUNT; rule++)
        FOR_EACH(finding, &found) {
            if ((*finding)->rule == rule)
                PUSH(&in_order, *finding);
        }
    RELEASE(&found);
    return in_order;
}

struct outcome *judge(const struct job *job, const struct policy *policy)
{
    struct outcome *outcome = keep(sizeof *outcome);
    finding_list found = find_all(job, policy);
    if (policy->baseline)
        compare_with_baseline(job, policy, &found, outcome);
    bool failed = false;
    FOR_EACH(finding, &found) {
        if (is_ignored(*finding, policy)) {
            outcome->ignored++;
            continue;
        }
        PUSH(&outcome->findings, *finding);
        (*finding)->fails = fails_the_gate(*finding, policy);
        failed |= (*finding)->fails;
    }
    RELEASE(&found);
    outcome->status = failed ? STATUS_FAIL : STATUS_PASS;
    list_reasons_and_notices(job, policy, outcome);
    if (!failed && outcome->why_inconclusive.count)
        outcome->status = STATUS_INCONCLUSIVE;
    return outcome;
}
