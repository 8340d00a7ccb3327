/* What `graphwatch diff` prints. */
#pragma once

#include "diff/recordings.h"
#include "diff/runs.h"

#define NUMERICS_NOTICE "graphwatch sees no values, so it does not judge numerical results"

void print_run_comparison(const struct run_comparison *comparison, bool everything);
void print_recording_comparison(const struct compared_recording pair[SIDES], const difference_list *differences,
                                bool everything);
