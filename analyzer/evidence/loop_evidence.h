#pragma once

#include "analysis/loops.h"

/* Adds the loop's cause, the evidence for it, and what to change. */
void tell_cause(struct finding *finding, const struct loop *loop);
/* The same for CAUSE_MOVED_INPUT, given the recordings that show it. */
void tell_moved_inputs(struct finding *finding, const struct loop *loop, const recording_list *evidence);
