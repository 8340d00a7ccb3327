/* Parents that never use a device. They are no part of the job, but their failure is. */
#pragma once

#include "process.h"

/* Gives each worker a property that says how an ancestor among the helpers failed, if one did. */
void note_failed_parents(const process_list *workers, const process_list *helpers);
/* "its parent, process 4711, exited with status 1"; or NULL if all went well, as far as is known. */
const char *describe_failed_parent(const struct process *worker);
