#pragma once

#include "json_values.h"
#include "speed/steps_view.h"

/* An object with the microseconds of each part, in a step. */
json_t *parts_json(const uint64_t by_way[SPENT_COUNT]);
void print_steps_json(const struct job *job, const process_list *processes);
