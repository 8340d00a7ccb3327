/* What stale-address and device-fault share. */
#pragma once

#include "findings/wording.h"

bool explains_fault(const struct process *process, const struct stale_use *use);
const char *staleness_name(enum staleness staleness);

/* Fills in what held the address, and how it went stale. */
void describe_stale_use(struct subject *subject, const struct stale_use *use);
/* "argument 2 of NAME", "a copy", "a buffer of ncclAllReduce" */
const char *name_holder(const struct subject *use);
/* "was freed", and so on */
const char *name_fate(const struct subject *use);

/* The call in which the speaker met its fault. */
void add_fault(struct finding *finding);
/* The driver's name for the error, or NULL if the finding has no fault. */
const char *name_fault(const struct finding *finding);
void say_fault(struct wording *wording, const char *label, const struct finding *finding);
