/* Joins summaries and traces into one job. */
#pragma once

#include "findings/fold.h"
#include "findings/policy.h"

/* Like job_load, but it takes summaries too. */
struct job *job_load_or_merge(const string_list *paths, long run);
/* Fails if the policy has a budget that a summary was not made with. */
void fold_summarized_findings(const struct job *job, const struct policy *policy, struct finding_set *found);
