#include "gate.h"

#include "baseline.h"
#include "inconclusive.h"

const char *verdict_name(enum exit_status status)
{
    return status == STATUS_PASS ? "pass" : status == STATUS_FAIL ? "fail" : "inconclusive";
}

static bool fails_the_gate(const struct finding *finding, const struct policy *policy)
{
    enum severity least = policy->fail_on == FAIL_ON_NOTE      ? SEVERITY_NOTE
                          : policy->fail_on == FAIL_ON_WARNING ? SEVERITY_WARNING
                                                               : SEVERITY_ERROR;
    return finding->severity >= least && finding->standing != STANDING_KNOWN;
}

struct outcome *judge(const struct job *job, const struct policy *policy)
{
    struct outcome *outcome = keep(sizeof *outcome);
    finding_list found = run_rules(job, policy);
    if (policy->baseline)
        compare_with_baseline(job, policy, &found, outcome);
    bool failed = false;
    FOR_EACH(finding, &found) {
        if ((*finding)->is_ignored) {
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
