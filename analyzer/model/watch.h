/* Lets a view follow a further reading of a trace, to gather what the model does not keep. */
#pragma once

#include "replay.h"

/* `before` and `after` see the model as it stands on either side of each record. Either may be NULL. */
struct watcher {
    void (*before)(void *state, const struct replay *replay, const struct record *record);
    void (*after)(void *state, const struct replay *replay, const struct record *record);
    void *state;
};

/* Returns the process as it was read this time. Its ids are those of the first. */
const struct process *process_watch(const struct process *process, struct watcher watcher);
