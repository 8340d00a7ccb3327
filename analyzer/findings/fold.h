/* Folds findings that were made apart, on each node, as the rules would have folded them. */
#pragma once

#include "gate/gate.h"

/* Fails if the policy has a budget that a summary was not made with. */
void merge_summarized_findings(const struct job *job, const struct policy *policy, finding_list *findings);
/* Drops those that another finding already tells of. */
void drop_superseded(finding_list *findings);
