/* Runs the rules, and gives their findings words. */
#pragma once

#include "findings/policy.h"
#include "findings/wording.h"

/* Of the rules that look at one process at a time. Nothing is ignored or superseded yet. */
finding_list findings_to_summarize(const struct job *job, const struct policy *policy);
/* In the order of the rules, with those that --ignore names marked. The caller releases either list. */
finding_list run_rules(const struct job *job, const struct policy *policy);
const struct wording *wording_of(const struct finding *finding);
