/* Builds the model from a trace, once the first pass has found its steps; and reads it again for what is not kept. */
#pragma once

#include "loader.h"

void load_second_pass(struct process *process);
/* Reads the trace once more, following every word of these recordings' arguments, however little it is trusted. */
const struct process *process_in_focus(const struct process *process, const number_list *recordings);
/* Reads the trace once more, for what was alive at that moment. */
const struct inventory *process_inventory(const struct process *process, struct moment moment);

/* `after` sees each record, and the model that has just taken it. */
struct watcher {
    void (*after)(void *state, const struct loader *loader, const struct record *record);
    void *state;
};

/* Returns the process as it was read this time. Its ids are those of the first. */
const struct process *process_watch(const struct process *process, struct watcher watcher);
