/* Which rank each process is. What the job told NCCL comes first, and a launcher's variable, which workers inherit,
 * last. */
#pragma once

#include "process.h"

/* Sets the rank and the world's size from the variables alone. */
void take_launchers_rank(struct process *process);
/* Corrects them from what all the processes did. One whose rank cannot be told from another's is left without. */
void settle_ranks(const process_list *processes);
