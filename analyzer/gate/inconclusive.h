#pragma once

#include "outcome.h"

/* Fills in the outcome's notices, and why it is inconclusive. A gate that checked nothing never passes. */
void list_reasons_and_notices(const struct job *job, const struct policy *policy, struct outcome *outcome);
/* What there is to say when the traces hold several runs, or NULL. */
const char *notice_of_runs(const struct job *job);
/* Who died first, who is missing or was restarted, and what of NCCL was not seen. The caller releases the list. */
string_list notices_on_ranks(const struct job *job);
/* Stores in the process what could not be said of it without its trace. */
void keep_remarks(struct process *process);
