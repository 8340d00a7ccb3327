#pragma once

#include "model/job/process.h"

/* Reads who the process is and where its loops are. */
void load_first_pass(struct process *process);
