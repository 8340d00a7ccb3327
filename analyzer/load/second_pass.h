/* Lets a view follow a further reading of a trace, to gather what the model does not keep. */
#pragma once

#include "loader.h"

/* `after` sees each record, and the model that has just taken it. */
struct watcher {
    void (*after)(void *state, const struct replay *replay, const struct record *record);
    void *state;
};

/* Returns the process as it was read this time. Its ids are those of the first. */
const struct process *process_watch(const struct process *process, struct watcher watcher);
