#pragma once

#include "model/job/process.h"

/* "training", "evaluation (validate)", "test_decoding[8]", "the loop at serve.py:40" */
const char *name_phase(const struct process *process, const struct phase *phase);
/* All of them, in the order in which they began. The list is the process's. */
const named_phase_list *phases_of(struct process *process);
/* As name_phase, or NULL where it would add nothing: the run has one loop, and this is it. */
const char *name_telling_phase(const struct process *process, const struct phase *phase);
