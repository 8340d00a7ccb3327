/* The moments at which something went wrong. Only what a rule reported counts, so a timeline raises no alarm of its
 * own.
 */
#pragma once

#include "gate/gate.h"
#include "load/loader.h"

struct marker {
    uint64_t time;
    const char *name; /* the rule's, or how the process ended */
    const char *text;
    struct site site;
};

struct markers {
    VECTOR(struct marker) list;
    bool reported[RULE_COUNT];
    uint64_t seen[RULE_COUNT], listed[RULE_COUNT];
};

struct markers markers_for(const struct process *process, const struct outcome *outcome);
/* Call it after each record. */
void markers_follow(struct markers *markers, const struct loader *loader);
/* Adds the calls that hung, and the process's death. */
void markers_finish(struct markers *markers, const struct process *process);
