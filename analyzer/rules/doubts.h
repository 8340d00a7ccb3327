#pragma once

#include "gate.h"

/* Fills in the outcome's doubts and notices. A gate that checked nothing never passes. */
void list_doubts(const struct job *job, const struct policy *policy, struct outcome *outcome);
/* What there is to say when the traces hold several runs, or NULL. */
const char *notice_of_runs(const struct job *job);
