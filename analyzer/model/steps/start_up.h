/* Lines that only warm graphs up: they replay each new graph a few times, before the line that puts them to work. */
#pragma once

#include "support/base.h"

/* Of one line. Launches are numbered through the process, from 1. */
struct launch_history {
    uint64_t first, last;
    uint64_t oldest_recording;
    uint64_t newest_round; /* the first recording of its latest visit that had new ones */
    uint64_t visit_of_newest_round;
    bool warms_up;
};

struct steps;

/* Marks those lines, and says whether there are any. */
bool find_start_up(struct steps *steps);
