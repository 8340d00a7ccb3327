/* Checks that --step-range matches something. */
#pragma once

#include "model/job/job.h"

/* After the first pass. Fails, with the names that there are, if the range is in no process and none of them died. */
void require_step_range(const process_list *processes);
