/* The words that stale-address and device-fault share. */
#pragma once

#include "findings/finding.h"

/* "was freed", and so on */
const char *describe_staleness(const struct stale_use *use);
/* "argument 2 of NAME", "a copy", "a buffer of ncclAllReduce" */
const char *describe_holder(const struct address_history *history);
/* In order: allocated, captured, freed, now owned by, replayed. */
void tell_story(struct finding *finding, const struct process *process, const struct stale_use *use);

bool explains_fault(const struct process *process, const struct stale_use *use);
void tell_fault(struct finding *finding, const char *label, const struct process *process);
