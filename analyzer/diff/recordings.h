/* Compares two recordings, node by node. */
#pragma once

#include "difference.h"

struct compared_recording {
    const struct process *process;
    const struct recording *recording;
};

/* Addresses are compared only within one process. Fails if a recording's nodes are not in the trace. */
difference_list compare_recordings(const struct compared_recording pair[SIDES]);
