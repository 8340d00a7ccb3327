/* The processes of one run. */
#pragma once

#include "communicators.h"

struct job {
    process_list processes; /* by rank; those that never used a device are left out if any did */
    size_t run, runs, attempts_left_out;
    string_list run_summaries;
    number_list missing_ranks, restarted_ranks;
    communicator_list communicators;
    VECTOR(struct summary *) summaries;
    bool ranks_were_chosen; /* by GRAPHWATCH_RANKS, or by naming files */
};
