/* The moments at which something went wrong. Only what a rule reported counts, so a timeline raises no alarm of its
 * own.
 */
#pragma once

#include "gate/gate.h"
#include "load/loader.h"

struct incident {
    uint64_t time;
    const char *name; /* the rule's, or how the process ended */
    const char *text;
    struct site site;
};

struct incidents {
    VECTOR(struct incident) list;
    bool reported[RULE_COUNT];
    uint64_t seen[RULE_COUNT], listed[RULE_COUNT];
};

struct incidents incidents_for(const struct process *process, const struct outcome *outcome);
/* Call it after each record. */
void incidents_follow(struct incidents *incidents, const struct replay *replay);
/* Adds the calls that hung, and the process's death. */
void incidents_finish(struct incidents *incidents, const struct process *process);
