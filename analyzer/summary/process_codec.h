/* A process's totals and NCCL calls, in a summary. */
#pragma once

#include "codec.h"

void code_process(struct codec codec, struct process **slot);
/* For one that came from a file: whether every index points at something. */
bool process_is_sound(const struct process *process);
