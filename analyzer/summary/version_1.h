/* Summaries of version 1 hold their findings as sentences. */
#pragma once

#include "codec.h"
#include "findings/finding.h"

/* Reads what is particular to that version. The finding has its rule, key, processes and steps already. */
void read_finding_of_version_1(struct codec codec, struct finding *finding);
/* That version also lists a process that died out of memory as one that recovered. */
void drop_repeats_of_version_1(finding_list *findings);
