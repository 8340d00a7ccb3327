/* Output for programs. docs/commands.md lists the fields. */
#pragma once

#include "rules/gate.h"

#include <jansson.h>

/* A number, or a string of hexadecimal digits if JSON readers could not hold it. */
json_t *json_unsigned(uint64_t number);
/* `with_setup` adds each process's properties. */
void print_outcome_json(const struct job *job, const struct outcome *outcome, bool with_setup);
void print_history_json(const struct job *job, const process_list *processes);
