/* Folds the findings of many processes into one for each rule and key. Those from traces and those from other nodes'
 * summaries go the same way, so both give the same result. */
#pragma once

#include "finding.h"

struct finding_set {
    struct folded *by_key;
    uint64_t offered;
};

/* Copies the finding in. Its processes are its speaker and any others that it lists. Returns the one that holds it. */
struct finding *fold_finding(struct finding_set *set, const struct finding *finding);
/* Empties the set. They come by rule, the worst first, and then in the order in which their lowest rank had them. */
finding_list take_findings(struct finding_set *set);
