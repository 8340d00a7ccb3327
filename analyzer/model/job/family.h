/* What a parent's ending says of its workers'. One that never uses a device is otherwise no part of the job. */
#pragma once

#include "process.h"

/* Notes in each worker that an ancestor failed, or that one ended it on purpose and then finished well. */
void note_parents(const process_list *processes);
bool has_failed_parent(const struct process *worker);
/* "its parent, process 4711, exited with status 1"; or NULL if all went well, as far as is known. */
const char *describe_failed_parent(const struct process *worker);
